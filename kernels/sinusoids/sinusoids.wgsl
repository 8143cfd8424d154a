// Sinusoidal positions, copied from the kind of table that RoPE reads. A thread takes one frequency.

// [position][cosines, sines][PAIRS]
var<storage, read> angles: array<f32>;
var<storage, read_write> output: array<f32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if id.x >= PAIRS {
    return;
  }
  let cosine = 2u * PAIRS * rowOf(id.y).position + id.x;
  let sine = id.y * STRIDE + select(id.x, 2u * id.x, INTERLEAVED);
  output[sine] = angles[cosine + PAIRS];
  output[sine + select(PAIRS, 1u, INTERLEAVED)] = angles[cosine];
}
