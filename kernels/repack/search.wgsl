// Chooses each group's step and bias to minimise the importance-weighted error. Four candidate ranges are tried at
// once, one per vector component. Each is refined by quantising, and then refitting by least squares.
//
// A weight's error matters in proportion to its input, and a few inputs are large outliers. No calibration
// text is run to find them: they show in the gain of the preceding norm, and in columns of weights that
// training has left unusually small or large.

const STRIP_INPUTS = 8u * STRIP_BLOCKS;
const SHARES = THREADS / STRIP_BLOCKS;
const FITS = 2u;
const MAX_OCTAVES = 4.0;
// Relative to the greatest importance. Below this, an input would vanish in the sums' float32 rounding.
const MIN_IMPORTANCE = 1e-4;
// The bounds of a fitted step, relative to the min-max step.
const MIN_STEP = 0.85;
const MAX_STEP = 1.1;

// In steps: how far each range starts inside the least weight, and ends inside the greatest.
const LOW_CUTS = vec4f(0.0, 0.5, 0.0, 0.5);
const HIGH_CUTS = vec4f(0.0, 0.0, 0.5, 0.5);

var<workgroup> shareSquares: array<mat2x4f, THREADS>;
var<workgroup> columnSquares: array<f32, STRIP_INPUTS>;
var<workgroup> inputSquares: array<f32, STRIP_INPUTS>;
var<workgroup> importance: array<f32, STRIP_INPUTS>;

// Fills `importance` for the strip's inputs, from the norm's gain and the columns of the workgroup's rows.
fn weighInputs(strip: u32, firstRow: u32, thread: u32) {
  var squares = mat2x4f();
  for (var index = firstRow + thread / STRIP_BLOCKS; index < min(firstRow + THREADS, tile.rows); index += SHARES) {
    let values = storedValues(tile.sourceRow + index * tile.sourceStep, strip * STRIP_BLOCKS + thread % STRIP_BLOCKS);
    squares += multiplyEight(values, values);
  }
  shareSquares[thread] = squares;
  workgroupBarrier();
  if thread < STRIP_INPUTS {
    var sum = 1e-30;
    for (var share = 0u; share < SHARES; share++) {
      sum += shareSquares[share * STRIP_BLOCKS + thread / 8u][thread % 8u / 4u][thread % 4u];
    }
    columnSquares[thread] = sum;
  }
  workgroupBarrier();
  if thread < STRIP_INPUTS {
    let gain = select(1.0, numberAt(GAINS, 0u, strip * STRIP_INPUTS + thread) + GAIN_ADDEND, GAINS.bits > 0u);
    let ratio = outlierRatio(thread);
    inputSquares[thread] = pow(max(abs(gain), 1e-10), GAIN_POWER) * ratio * ratio;
  }
  workgroupBarrier();
  if thread < STRIP_INPUTS {
    var greatest = 1e-30;
    for (var i = 0u; i < STRIP_INPUTS; i++) {
      greatest = max(greatest, inputSquares[i]);
    }
    importance[thread] = max(inputSquares[thread] / greatest, MIN_IMPORTANCE);
  }
  workgroupBarrier();
}

// The geometric mean ratio of a column's sum of squares to the others', inverted if below one. Each ratio is clamped,
// so that a dead column does not dominate.
fn outlierRatio(column: u32) -> f32 {
  var mean = 0.0;
  for (var i = 0u; i < STRIP_INPUTS; i++) {
    mean += clamp(log2(columnSquares[i] / columnSquares[column]), -MAX_OCTAVES, MAX_OCTAVES);
  }
  return exp2(abs(mean) / f32(STRIP_INPUTS));
}

fn fitGroup(row: u32, firstBlock: u32) -> vec2f {
  let whole = wholeRange(row, firstBlock);
  if whole.x < 1e-20 {
    return whole;
  }
  // Weights are measured in min-max steps from the range's middle, which keeps the float32 sums well conditioned.
  let middle = whole.y + 0.5 * TOP_CODE * whole.x;
  var steps = TOP_CODE / (TOP_CODE + LOW_CUTS + HIGH_CUTS);
  var biases = LOW_CUTS * steps - 0.5 * TOP_CODE;
  var explained = vec4f();
  for (var fit = 0u; fit < FITS; fit++) {
    let perStep = 1.0 / steps;
    var total = 0.0;
    var valueSum = 0.0;
    var codeSums = vec4f();
    var codeSquares = vec4f();
    var products = vec4f();
    for (var block = firstBlock; block < firstBlock + GROUP_BLOCKS; block++) {
      let values = storedValues(row, block);
      for (var i = 0u; i < 8u; i++) { // unroll
        let value = (values[i / 4u][i % 4u] - middle) * (1.0 / whole.x);
        let weight = importance[block % STRIP_BLOCKS * 8u + i];
        let codes = clamp(round((value - biases) * perStep), vec4f(0.0), vec4f(TOP_CODE));
        total += weight;
        valueSum += weight * value;
        codeSums += weight * codes;
        codeSquares += weight * codes * codes;
        products += weight * codes * value;
      }
    }
    let variances = codeSquares - codeSums * codeSums / total;
    let covariances = products - codeSums * valueSum / total;
    // The step is clamped, so that the range still roughly covers the weights that seem unimportant.
    steps = clamp(covariances / max(variances, vec4f(1e-6 * total)), vec4f(MIN_STEP), vec4f(MAX_STEP));
    biases = (valueSum - steps * codeSums) / total;
    explained = steps * (2.0 * covariances - steps * variances);
  }
  var best = 0u;
  for (var range = 1u; range < 4u; range++) {
    best = select(best, range, explained[range] > explained[best]);
  }
  return vec2f(steps[best] * whole.x, middle + biases[best] * whole.x);
}
