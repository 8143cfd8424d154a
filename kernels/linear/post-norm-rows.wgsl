// The norm of post-norm.wgsl as a dispatch of its own, with a workgroup for each row.

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, thread: Thread) {
  let factor = postNormFactor(thread, group.x);
  var joined: array<mat2x4f, POST_NORM_PASSES>;
  for (var i = 0u; i < POST_NORM_PASSES; i++) { // unroll
    let block = min(i * THREADS + thread.index, BLOCKS - 1u);
    let index = group.x * BLOCKS + block;
    joined[i] = joinStream(stream[index], input[index], postGain[block], factor);
  }
  for (var i = 0u; i < POST_NORM_PASSES; i++) { // unroll
    if i * THREADS + thread.index < BLOCKS {
      newStream[group.x * BLOCKS + i * THREADS + thread.index] = joined[i];
    }
  }
}
