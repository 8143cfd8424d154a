// im2col: gathers each row's neighbours in the order of a PyTorch Conv1d's weights, so that a linear layer convolves.

var<uniform> step: Step;
var<storage, read> input: array<f32>;
var<storage, read_write> output: array<f32>;

// Rows are padded to whole quads.
const INPUT_STRIDE = (CHANNELS + 3u) / 4u * 4u;
const OUTPUT_STRIDE = (TAPS * CHANNELS + 3u) / 4u * 4u;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let rows = step.tokens * INPUT_ROWS;
  for (var column = 4u * id.x; column < min(4u * id.x + 4u, TAPS * CHANNELS); column++) {
    // A row before the first wraps around to a large number.
    let row = id.y * STRIDE + column % TAPS - TAPS / 2u;
    let value = input[min(row, rows - 1u) * INPUT_STRIDE + column / TAPS];
    output[id.y * OUTPUT_STRIDE + column] = select(0.0, value, row < rows);
  }
}
