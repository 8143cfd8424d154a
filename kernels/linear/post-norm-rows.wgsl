// The norm of post-norm.wgsl as a dispatch of its own, with a workgroup for each row.

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, thread: Thread) {
  let factor = postNormFactor(thread, group.x);
  for (var block = thread.index; block < BLOCKS; block += THREADS) {
    let index = group.x * BLOCKS + block;
    newStream[index] = joinStream(stream[index], input[index], postGain[block], factor);
  }
}
