// Merges the partial softmaxes of split prefill attention. A workgroup takes TILE_QUADS quads of one token's head, and
// each of its rows of threads one split.

var<storage, read> partials: array<vec4f>;
var<storage, read_write> output: array<vec4f>;

var<workgroup> splitResults: array<array<Partial, TILE_QUADS>, MAX_SPLITS>;

fn join(a: Partial, b: Partial) -> Partial {
  let peak = max(a.peak, b.peak);
  let factors = exp2(vec2f(a.peak, b.peak) - peak);
  return Partial(peak, a.weight * factors.x + b.weight * factors.y, a.sum * factors.x + b.sum * factors.y);
}

@compute @workgroup_size(TILE_QUADS, MAX_SPLITS)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) local: vec3u) {
  let quad = id.x;
  let head = id.z;
  let first = partialIndex(head, local.y);
  let state = partials[first + HEAD_QUADS];
  var joined = Partial(state.x, state.y, partials[first + quad]);
  splitResults[local.y][local.x] = joined;
  workgroupBarrier();
  if local.y == 0u {
    for (var split = 0u; split < MAX_SPLITS; split++) { // unroll
      if split > 0u {
        joined = join(joined, splitResults[split][local.x]);
      }
    }
    output[head * HEAD_QUADS + quad] = joined.sum / (joined.weight + sinkWeight(head % QUERY_HEADS, joined.peak));
  }
}
