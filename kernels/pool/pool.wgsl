// Pools each sequence of a packed run into one vector. The threads of a sequence's first token do the work,
// four columns each, and write them to part PART of the sequence's row of the output.

var<storage, read> input: array<vec4f>;
var<storage, read_write> output: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let span = spans[id.y];
  if id.x >= QUADS || id.y != span.start {
    return;
  }
  let first = select(span.start, span.end - 1u, ONLY_LAST);
  let end = select(span.end, span.start + 1u, ONLY_FIRST);
  var pooled = input[first * QUADS + id.x];
  var weights = 1.0;
  for (var token = first + 1u; token < end; token++) {
    let values = input[token * QUADS + id.x];
    let weight = select(1.0, f32(token - first + 1u), WEIGHTED);
    pooled = select(pooled + weight * values, max(pooled, values), MAXIMUM);
    weights += weight;
  }
  let divisor = select(select(weights, sqrt(weights), BY_ROOT), 1.0, MAXIMUM);
  output[(span.sequence * PARTS + PART) * QUADS + id.x] = pooled / divisor;
}
