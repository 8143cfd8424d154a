// Rounds a GEMV's inputs to int8, a run at a time. A run is four blocks of one group of weights, and has one scale.

var<storage, read> input: array<mat2x4f>;
var<storage, read> gain: array<mat2x4f>;

// Adding this leaves a small number's nearest integer in the float's lowest bits, which is faster than a conversion.
const ROUNDER = 12582912.0;

struct Run {
  // Four codes a word, two words a block.
  codes: array<vec4u, 2>,
  // The codes' scale; the sum of the rounded inputs; the sum of squares before the norm's gains; padding.
  measures: vec4f,
}

// The runs of a group take its blocks in turn, so that neighbouring threads load whole sectors. Each pair of runs
// starts at another of its blocks, so that their loads fall in different banks of the cache.
fn blockOf(run: u32, i: u32) -> u32 {
  return (run / GROUP_RUNS * 4u + (i + run / 2u) % 4u) * GROUP_RUNS + run % GROUP_RUNS;
}

// A row of rounded runs is three planes: two of codes and one of measures.
fn roundedIndex(row: u32, run: u32, plane: u32) -> u32 {
  return (3u * row + plane) * RUNS + run;
}

fn roundRun(row: u32, run: u32) -> Run {
  var values: array<vec4f, 8>;
  var squares = vec4f();
  // Magnitudes are compared by their bits, so that a NaN wins and reaches the result.
  var peaks = bitcast<vec4u>(vec4f(1e-30));
  for (var i = 0u; i < 8u; i++) { // unroll
    let block = blockOf(run, i / 2u);
    values[i] = input[row * 4u * RUNS + block][i % 2u];
    if HAS_NORM {
      squares = fma(values[i], values[i], squares);
      values[i] *= gain[block][i % 2u];
    }
    peaks = max(peaks, bitcast<vec4u>(values[i]) & vec4u(0x7fffffffu));
  }
  let peak = bitcast<f32>(max(max(peaks.x, peaks.y), max(peaks.z, peaks.w)));
  var codes: array<vec4u, 2>;
  var sum = 0;
  for (var i = 0u; i < 8u; i++) { // unroll
    let word = pack4xU8(bitcast<vec4u>(fma(values[i], vec4f(127.0 / peak), vec4f(ROUNDER))));
    codes[i / 4u][i % 4u] = word;
    sum += dot4I8Packed(word, 0x01010101u);
  }
  let scale = peak * (1.0 / 127.0);
  return Run(codes, vec4f(scale, scale * f32(sum), (squares.x + squares.y) + (squares.z + squares.w), 0.0));
}
