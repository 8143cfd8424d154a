// Gemma's norm after a block: a GEMV's input is `stream + norm(input)`, where `stream` is the residual stream.

var<storage, read> input: array<mat2x4f>;
var<storage, read> postGain: array<mat2x4f>;
var<storage, read> stream: array<mat2x4f>;
var<storage, read> streamFactor: array<f32>;
var<storage, read_write> newStream: array<mat2x4f>;

fn postNormFactor(thread: Thread, row: u32) -> f32 {
  var squares = 0.0;
  for (var i = 0u; i < POST_NORM_PASSES; i++) { // unroll
    let block = i * THREADS + thread.index;
    let values = input[row * BLOCKS + min(block, BLOCKS - 1u)];
    squares += select(0.0, dotEight(values, values), block < BLOCKS);
  }
  let sum = sumScalar(thread, squares);
  workgroupBarrier();
  return POST_SCALE * inverseSqrt(fma(sum, 1.0 / f32(8u * BLOCKS), POST_EPSILON));
}

fn joinStream(old: mat2x4f, inputs: mat2x4f, gains: mat2x4f, factor: f32) -> mat2x4f {
  let joined = addScaled(old, multiplyEight(inputs, gains), factor);
  if HAS_STREAM_FACTOR {
    return joined * streamFactor[0];
  }
  return joined;
}
