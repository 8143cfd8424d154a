// The softmax of each row, one workgroup per row.

var<storage, read> input: array<vec4f>;
var<storage, read_write> output: array<vec4f>;

const FLOOR = -3.4e38;

var<workgroup> rowPeak: atomic<u32>;

// The padding, and the minus infinity of a mask, become FLOOR.
fn load(row: u32, quad: u32) -> vec4f {
  let values = input[row * QUADS + quad];
  return select(values, vec4f(FLOOR), (columnsOf(quad) >= vec4u(WIDTH)) | (bitcast<vec4u>(values) == vec4u(0xff800000u)));
}

fn weigh(row: u32, quad: u32, peak: f32) -> vec4f {
  let values = load(row, quad);
  return select(exp(values - peak), vec4f(), values == vec4f(FLOOR));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, thread: Thread) {
  let row = group.x;
  var peaks = vec4f(FLOOR);
  for (var quad = thread.index; quad < QUADS; quad += THREADS) {
    peaks = max(peaks, load(row, quad));
  }
  atomicMax(&rowPeak, toOrdered(largest(peaks)));
  workgroupBarrier();
  let peak = fromOrdered(atomicLoad(&rowPeak));
  var sums = vec4f();
  for (var quad = thread.index; quad < QUADS; quad += THREADS) {
    sums += weigh(row, quad, peak);
  }
  let sum = sumScalar(thread, dot(sums, vec4f(1.0)));
  for (var quad = thread.index; quad < QUADS; quad += THREADS) {
    output[row * QUADS + quad] = weigh(row, quad, peak) / sum;
  }
}
