// A GEMV's inputs, a run at a time. A run is RUN_BLOCKS blocks of one group of weights, which one thread takes so that
// it applies their scale once. post-norm.wgsl declares `input`.

var<storage, read> gain: array<mat2x4f>;

const RUNS = BLOCKS / RUN_BLOCKS;
const GROUP_RUNS = GROUP_BLOCKS / RUN_BLOCKS;

struct RunInputs {
  values: array<mat2x4f, RUN_BLOCKS>,
  gain: array<mat2x4f, RUN_BLOCKS>,
  postGain: array<mat2x4f, RUN_BLOCKS>,
  stream: array<mat2x4f, RUN_BLOCKS>,
}

// The runs of a group take its blocks in turn, so that neighbouring threads load whole sectors. Neighbouring groups
// start at different blocks, so that their loads fall in different banks of the cache.
fn blockOf(run: u32, i: u32) -> u32 {
  let group = run / GROUP_RUNS;
  return (group * RUN_BLOCKS + (i + group) % RUN_BLOCKS) * GROUP_RUNS + run % GROUP_RUNS;
}

fn loadInputs(inputs: ptr<function, RunInputs>, row: u32, run: u32) {
  for (var i = 0u; i < RUN_BLOCKS; i++) { // unroll
    let block = blockOf(run, i);
    (*inputs).values[i] = input[row * BLOCKS + block];
    (*inputs).gain[i] = gain[block];
    (*inputs).postGain[i] = postGain[block];
    (*inputs).stream[i] = stream[block];
  }
}

// Applies the post-norm and the norm's gains to the values, and returns the sum of squares that the norm needs.
fn applyNorms(inputs: ptr<function, RunInputs>, run: u32, postFactor: f32, storesStream: bool) -> f32 {
  var squares = vec4f();
  for (var i = 0u; i < RUN_BLOCKS; i++) { // unroll
    var values = (*inputs).values[i];
    if HAS_POST_NORM {
      values = joinStream((*inputs).stream[i], values, (*inputs).postGain[i], postFactor);
      if storesStream {
        newStream[blockOf(run, i)] = values;
      }
    }
    if HAS_NORM {
      squares = fma(values[1], values[1], fma(values[0], values[0], squares));
      values = multiplyEight(values, (*inputs).gain[i]);
    }
    (*inputs).values[i] = values;
  }
  return sumFour(squares);
}
