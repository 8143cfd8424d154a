// Cuts a view of an image into patches, block by block, and normalises their bytes. A thread takes one value.

struct View {
  origin: vec2u,
  imageWidth: u32,
  blocksAcross: u32,
}

var<uniform> view: View;
var<storage, read> image: array<u32>;
var<storage, read_write> output: array<f32>;

const AREA = PATCH_SIZE * PATCH_SIZE;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let column = id.x;
  if column >= COLUMNS {
    return;
  }
  let block = id.y / (BLOCK_SIZE * BLOCK_SIZE);
  let corner = BLOCK_SIZE * vec2u(block % view.blocksAcross, block / view.blocksAcross);
  let place = corner + vec2u(id.y, id.y / BLOCK_SIZE) % BLOCK_SIZE;
  // All frames of a still image are the same.
  let inPatch = select(column, column / 3u, CHANNEL_LAST) % AREA;
  let channel = select(column / (FRAMES * AREA), column, CHANNEL_LAST) % 3u;
  let pixel = view.origin + PATCH_SIZE * place + vec2u(inPatch % PATCH_SIZE, inPatch / PATCH_SIZE);
  let byte = (image[pixel.y * view.imageWidth + pixel.x] >> (8u * channel)) & 255u;
  let value = f32(byte) * SCALES[channel] + OFFSETS[channel];
  output[id.y * COLUMNS + column] = select(0.0, value, column < 3u * FRAMES * AREA);
}
