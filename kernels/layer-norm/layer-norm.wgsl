// LayerNorm, one workgroup per row. The mean is subtracted first, since E[x^2] - E[x]^2 suffers catastrophic
// cancellation when the mean is large.

var<storage, read> input: array<vec4f>;
var<storage, read> gain: array<vec4f>;
var<storage, read> bias: array<vec4f>;
var<storage, read_write> output: array<vec4f>;

// Returns zero for the padding at the row's end.
fn loadCentered(mean: f32, first: u32, quad: u32) -> vec4f {
  return select(vec4f(), input[first + quad] - mean, columnsOf(quad) < vec4u(WIDTH));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, thread: Thread) {
  let first = (group.x * ROWS_PER_TOKEN + group.y) * QUADS;
  var sums = vec4f();
  for (var quad = thread.index; quad < QUADS; quad += THREADS) {
    sums += loadCentered(0.0, first, quad);
  }
  let mean = sumScalar(thread, dot(sums, vec4f(1.0))) / f32(WIDTH);
  workgroupBarrier();
  var squares = 0.0;
  for (var quad = thread.index; quad < QUADS; quad += THREADS) {
    let centred = loadCentered(mean, first, quad);
    squares += dot(centred, centred);
  }
  let factor = inverseSqrt(sumScalar(thread, squares) / f32(WIDTH) + EPSILON);
  for (var quad = thread.index; quad < QUADS; quad += THREADS) {
    output[first + quad] = loadCentered(mean, first, quad) * factor * gain[quad] + bias[quad];
  }
}
