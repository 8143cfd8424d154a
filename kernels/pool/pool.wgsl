// Pools each sequence of a packed run into one vector. A thread takes four columns of sequence y, and writes
// them to part PART of that sequence's row of the output.

// Each sequence's first token, and the token after its last.
var<storage, read> sequences: array<vec2u>;
var<storage, read> input: array<vec4f>;
var<storage, read_write> output: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let span = sequences[id.y];
  if id.x >= QUADS {
    return;
  }
  let first = select(span.x, span.y - 1u, ONLY_LAST);
  let end = select(span.y, span.x + 1u, ONLY_FIRST);
  var pooled = input[first * QUADS + id.x];
  var weights = 1.0;
  for (var token = first + 1u; token < end; token++) {
    let values = input[token * QUADS + id.x];
    let weight = select(1.0, f32(token - first + 1u), WEIGHTED);
    pooled = select(pooled + weight * values, max(pooled, values), MAXIMUM);
    weights += weight;
  }
  let divisor = select(select(weights, sqrt(weights), BY_ROOT), 1.0, MAXIMUM);
  output[(id.y * PARTS + PART) * QUADS + id.x] = pooled / divisor;
}
