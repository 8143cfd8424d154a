// Rounds a run of two blocks to int8, with one scale.

// Adding this leaves a small number's nearest integer in the float's lowest bits, which is faster than a conversion.
const ROUNDER = 12582912.0;

struct RoundedRun {
  // Four codes a word.
  codes: vec4u,
  // The codes' scale; the sum of the rounded inputs; the sum of squares before the norm's gains; padding.
  measures: vec4f,
}

// A row of rounded runs is two planes: the codes, and the measures.
fn roundedIndex(row: u32, run: u32, plane: u32) -> u32 {
  return (2u * row + plane) * RUNS + run;
}

fn roundRun(values: array<mat2x4f, 2>, squares: f32) -> RoundedRun {
  // Magnitudes are compared by their bits, so that a NaN wins and reaches the result.
  var peaks = bitcast<vec4u>(vec4f(1e-30));
  for (var i = 0u; i < 4u; i++) { // unroll
    peaks = max(peaks, bitcast<vec4u>(values[i / 2u][i % 2u]) & vec4u(0x7fffffffu));
  }
  let peak = bitcast<f32>(max(max(peaks.x, peaks.y), max(peaks.z, peaks.w)));
  var codes: vec4u;
  var sum = 0;
  for (var i = 0u; i < 4u; i++) { // unroll
    codes[i] = pack4xU8(bitcast<vec4u>(fma(values[i / 2u][i % 2u], vec4f(127.0 / peak), vec4f(ROUNDER))));
    sum += dot4I8Packed(codes[i], 0x01010101u);
  }
  let scale = peak * (1.0 / 127.0);
  return RoundedRun(codes, vec4f(scale, scale * f32(sum), squares, 0.0));
}
