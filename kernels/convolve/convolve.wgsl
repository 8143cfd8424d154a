// A short causal depthwise convolution (conv1d). A thread slides a window of four channels along a tile of
// tokens. Only the first tile reads the state, so that tile can also overwrite it without a race. In decode,
// z is the row.

var<storage, read> input: array<vec4f>;
var<storage, read> inputGate: array<vec4f>;
var<storage, read> outputGate: array<vec4f>;
// [channel][tap]
var<storage, read> weights: array<f32>;
var<storage, read> bias: array<vec4f>;
// For each slot, the KEPT inputs before this step, the oldest first.
var<storage, read_write> state: array<vec4f>;
var<storage, read_write> output: array<vec4f>;

fn stateIndex(index: u32, quad: u32, row: u32) -> u32 {
  return (rowOf(row).state * KEPT + index) * QUADS + quad;
}

// Element `index` of the state concatenated with this step's inputs.
fn loadInput(index: u32, quad: u32, row: u32) -> vec4f {
  if index < KEPT {
    return select(vec4f(), state[stateIndex(index, quad, row)], rowOf(row).position > 0u);
  }
  let token = row + index - KEPT;
  let gate = select(vec4f(1.0), inputGate[token * INPUT_GATE_STRIDE + INPUT_GATE_FIRST + quad], INPUT_GATE_STRIDE > 0u);
  return gate * input[token * INPUT_STRIDE + INPUT_FIRST + quad];
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let quad = id.x;
  if quad >= QUADS {
    return;
  }
  let row = id.z;
  let firstToken = id.y * TILE_TOKENS;
  var taps: array<vec4f, TAPS>;
  for (var tap = 0u; tap < TAPS; tap++) { // unroll
    let places = min(columnsOf(quad), vec4u(CHANNELS - 1u)) * TAPS + tap;
    taps[tap] = vec4f(weights[places.x], weights[places.y], weights[places.z], weights[places.w]);
  }
  var window: array<vec4f, TAPS>;
  var kept: array<vec4f, KEPT>;
  for (var i = 0u; i < KEPT; i++) { // unroll
    window[i + 1u] = loadInput(firstToken + i, quad, row);
    if firstToken == 0u {
      kept[i] = loadInput(runLength() + i, quad, row);
    }
  }

  for (var token = firstToken; token < min(firstToken + TILE_TOKENS, runLength()); token++) {
    var sum = bias[quad];
    for (var i = 0u; i < KEPT; i++) { // unroll
      window[i] = window[i + 1u];
      sum += taps[i] * window[i];
    }
    window[KEPT] = loadInput(token + KEPT, quad, row);
    sum += taps[KEPT] * window[KEPT];
    let gate = outputGate[(row + token) * OUTPUT_GATE_STRIDE + OUTPUT_GATE_FIRST + quad];
    output[(row + token) * QUADS + quad] = activate(sum) * select(vec4f(1.0), gate, OUTPUT_GATE_STRIDE > 0u);
  }

  if firstToken == 0u && !isFrozen(rowOf(row)) {
    for (var i = 0u; i < KEPT; i++) { // unroll
      state[stateIndex(i, quad, row)] = kept[i];
    }
  }
}
