// An entry of the KV cache: eight elements of a key or a value, as f16.

alias Entry = vec4u;
// What a kernel loads to get four elements.
alias HalfEntry = vec2u;
const ENTRY_HALVES = 2u;

fn packEntry(values: mat2x4f) -> Entry {
  return packEight(values);
}

fn unpackEntry(entry: Entry) -> mat2x4f {
  return unpackEight(entry);
}

fn unpackHalfEntry(words: HalfEntry, half: u32) -> vec4f {
  return unpackFour(words);
}

fn asHalves(entry: Entry) -> vec4u {
  return entry;
}
