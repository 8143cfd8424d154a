// Rounds the inputs of an int8 GEMV once, where its workgroups would each round several rows.

var<storage, read_write> rounded: array<vec4u>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if id.x < RUNS {
    let run = roundRun(id.y, id.x);
    rounded[roundedIndex(id.y, id.x, 0u)] = run.codes[0];
    rounded[roundedIndex(id.y, id.x, 1u)] = run.codes[1];
    rounded[roundedIndex(id.y, id.x, 2u)] = bitcast<vec4u>(run.measures);
  }
}
