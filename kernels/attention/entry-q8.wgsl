// An entry of the 8-bit KV cache: eight elements in eight bytes, their scale included. Each byte is a signed code,
// and the bytes' lowest bits together hold the scale's log2, in steps of 1/8. A code thus has only seven free
// bits, but an outlier costs only seven neighbours their precision, and one thread can write an entry alone.

alias Entry = vec2u;
alias HalfEntry = Entry;
const ENTRY_HALVES = 1u;

// The value of a code of 127: from 2^-16 to nearly 2^16.
fn scaleOf(exponent: u32) -> f32 {
  return exp2(f32(exponent) / 8.0 - 16.0);
}

fn exponentOf(entry: Entry) -> u32 {
  // The multiplication gathers the lowest bits of the four bytes in its top byte.
  let lowest = entry & vec2u(0x01010101u);
  return ((lowest.x | (lowest.y << 4u)) * 0x01020408u) >> 24u;
}

fn packEntry(values: mat2x4f) -> Entry {
  let peak = largest(max(abs(values[0]), abs(values[1])));
  let exponent = u32(clamp(ceil(8.0 * log2(max(peak, 1e-30)) + 128.0), 0.0, 255.0));
  var entry: Entry;
  for (var half = 0u; half < 2u; half++) { // unroll
    // The nearest codes whose lowest bits are the exponent's bits.
    let odd = vec4f((vec4u(exponent >> (4u * half)) >> vec4u(0u, 1u, 2u, 3u)) & vec4u(1u));
    let codes = 2.0 * round(0.5 * (values[half] * (127.0 / scaleOf(exponent)) - odd)) + odd;
    entry[half] = pack4x8snorm(clamp(codes, -126.0 - odd, 126.0 + odd) / 127.0);
  }
  return entry;
}

// Sign-extends by shifting each code to the top of an i32, which takes fewer instructions than `unpack4x8snorm`.
fn unpackCodes(word: u32, entry: Entry) -> vec4f {
  let codes = bitcast<vec4i>((vec4u(word) << vec4u(24u, 16u, 8u, 0u)) & vec4u(0xff000000u));
  return vec4f(codes) * (scaleOf(exponentOf(entry)) / (127.0 * 16777216.0));
}

fn unpackEntry(entry: Entry) -> mat2x4f {
  return mat2x4f(unpackCodes(entry.x, entry), unpackCodes(entry.y, entry));
}

fn unpackHalfEntry(entry: HalfEntry, half: u32) -> vec4f {
  return unpackCodes(select(entry.x, entry.y, half == 1u), entry);
}

fn asHalves(entry: Entry) -> vec4u {
  return packEightInRange(unpackEntry(entry));
}
