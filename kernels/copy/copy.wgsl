// Copies one unit of a buffer over another: a page, or a slot of state. WebGPU's own copies need two buffers.

struct Copy {
  source: u32,
  destination: u32,
}

var<uniform> copy: Copy;
var<storage, read_write> units: array<vec4u>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if id.x < UNIT_WORDS {
    units[copy.destination * UNIT_WORDS + id.x] = units[copy.source * UNIT_WORDS + id.x];
  }
}
