// Converts activations to f16. Real models have values past f16's range, so each row is first scaled to an L2
// norm of 2^15, which no element can exceed.

// [row]: the factor that undoes the scaling, times the RMS norm's factor.
var<storage, read_write> scales: array<f32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, thread: Thread) {
  let row = group.x * ROWS_PER_TOKEN + group.y;
  let size = measureRow(row, thread);
  let scale = max(size.length, 1e-18) / 32768.0;
  for (var block = thread.index; block < BLOCKS; block += THREADS) {
    narrowed[row * BLOCKS + block] = packEightInRange(loadGained(row, block) * (1.0 / scale));
  }
  if thread.index == 0u {
    scales[row] = size.factor * scale;
  }
}
