// Standalone RoPE, one thread per eight values. The compiler usually fuses RoPE into attention instead.

var<storage, read> input: array<mat2x4f>;
var<storage, read_write> output: array<mat2x4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if id.x >= ROW_BLOCKS {
    return;
  }
  let block = id.x % HEAD_BLOCKS;
  let head = id.y * ROW_BLOCKS + id.x - block;
  output[head + block] = rotateBlock(input[head + block], input[head + partnerOf(block)], block, rowOf(id.y));
}
