// Merges the partial softmaxes of split prefill attention. A workgroup takes TILE_QUADS quads of one token's head, and
// each of its TEAMS rows of threads a share of the splits.

var<storage, read> partials: array<vec4f>;
var<storage, read_write> output: array<vec4f>;

var<workgroup> teamResults: array<array<Partial, TILE_QUADS>, TEAMS>;

fn join(a: Partial, b: Partial) -> Partial {
  let peak = max(a.peak, b.peak);
  let factors = exp2(vec2f(a.peak, b.peak) - peak);
  return Partial(peak, a.weight * factors.x + b.weight * factors.y, a.sum * factors.x + b.sum * factors.y);
}

@compute @workgroup_size(TILE_QUADS, TEAMS)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) local: vec3u) {
  let quad = id.x;
  let head = id.z;
  var joined = NO_KEYS;
  for (var i = 0u; i < TEAM_SPLITS; i++) { // unroll
    let split = i * TEAMS + local.y;
    let first = partialIndex(head, select(min(split, MAX_SPLITS - 1u), split, MAX_SPLITS % TEAMS == 0u));
    let state = partials[first + HEAD_QUADS];
    let sum = partials[first + quad];
    let used = split < MAX_SPLITS;
    joined = join(joined, Partial(select(LOWEST, state.x, used), select(0.0, state.y, used), select(vec4f(), sum, used)));
  }
  teamResults[local.y][local.x] = joined;
  workgroupBarrier();
  if local.y == 0u {
    for (var team = 0u; team < TEAMS; team++) { // unroll
      if team > 0u {
        joined = join(joined, teamResults[team][local.x]);
      }
    }
    output[head * HEAD_QUADS + quad] = joined.sum / (joined.weight + sinkWeight(head % QUERY_HEADS, joined.peak));
  }
}
