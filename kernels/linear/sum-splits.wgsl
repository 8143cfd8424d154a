// Reduces the partial sums of a split-K GEMM, and applies its epilogue. A thread takes one quad of one row.

var<storage, read> splitSums: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let destination = findDestination(id.y, 0u, id.x);
  var sums = vec4f();
  for (var split = 0u; split < SPLITS; split++) { // unroll
    sums += splitSums[(id.y * SPLITS + split) * QUADS + min(id.x, QUADS - 1u)];
  }
  storeAt(destination, sums);
}
