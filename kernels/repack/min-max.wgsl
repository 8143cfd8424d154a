// A group's codes span all its weights.

fn weighInputs(strip: u32, firstRow: u32, thread: u32) {}

fn fitGroup(row: u32, firstBlock: u32) -> vec2f {
  return wholeRange(row, firstBlock);
}
