// Min-max quantisation: a group's codes span its least to its greatest weight, and no input is weighted.

fn weighInputs(strip: u32, firstRow: u32, thread: u32) {}

fn fitGroup(row: u32, firstBlock: u32) -> vec2f {
  return wholeRange(row, firstBlock);
}
