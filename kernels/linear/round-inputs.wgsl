// Rounds the inputs of an int8 GEMV once, where its workgroups would each round several rows.

var<storage, read_write> rounded: array<vec4u>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if id.x < RUNS {
    var inputs: RunInputs;
    loadInputs(&inputs, id.y, id.x);
    let squares = applyNorms(&inputs, id.x, 0.0, false);
    let run = roundRun(inputs.values, squares);
    rounded[roundedIndex(id.y, id.x, 0u)] = run.codes;
    rounded[roundedIndex(id.y, id.x, 1u)] = bitcast<vec4u>(run.measures);
  }
}
