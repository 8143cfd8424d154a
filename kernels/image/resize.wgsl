// One pass of Pillow's resize, across or down, in its integer arithmetic. A pixel is four bytes, of which three count.

struct Resize {
  // Of the rows that this dispatch writes.
  size: vec2u,
  firstRow: u32,
  // The input holds the image's rows from this one on.
  firstInputRow: u32,
  inputWidth: u32,
  isVertical: u32,
  // The words of each output's entry in `taps`.
  stride: u32,
}

var<uniform> resize: Resize;
// For each output along the pass: its first input, its number of inputs, and their weights in fixed point.
var<storage, read> taps: array<i32>;
var<storage, read> input: array<u32>;
var<storage, read_write> output: array<u32>;

const CHANNEL_SHIFTS = vec3u(0u, 8u, 16u);

@compute @workgroup_size(SIDE, SIDE)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if any(id.xy >= resize.size) {
    return;
  }
  let isVertical = resize.isVertical != 0u;
  let row = resize.firstRow + id.y;
  let entry = select(id.x, row, isVertical) * resize.stride;
  let first = select(vec2u(u32(taps[entry]), row), vec2u(id.x, u32(taps[entry])), isVertical);
  var index = (first.y - resize.firstInputRow) * resize.inputWidth + first.x;
  var sums = vec3i(1i << (PRECISION_BITS - 1u));
  for (var tap = 0u; tap < u32(taps[entry + 1u]); tap++) {
    sums += taps[entry + 2u + tap] * vec3i((vec3u(input[index]) >> CHANNEL_SHIFTS) & vec3u(255u));
    index += select(1u, resize.inputWidth, isVertical);
  }
  let bytes = vec3u(clamp(sums >> vec3u(PRECISION_BITS), vec3i(0), vec3i(255))) << CHANNEL_SHIFTS;
  output[row * resize.size.x + id.x] = bytes.x | bytes.y | bytes.z;
}
