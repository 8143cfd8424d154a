// Applies QK norm and RoPE to a chunk, outputs its queries, and writes its keys and values to the KV cache. A
// workgroup takes TILE_HEADS heads of one token. The rest of a chunk's last page gets copies of the last token: flash
// attention weights it by zero, but it may be stale, and 0 * NaN is NaN.

var<storage, read_write> cache: array<Entry>;
var<storage, read_write> output: array<mat2x4f>;

const INPUT_HEADS = QUERY_HEADS + 2u * KEY_HEADS;

var<workgroup> squares: array<array<f32, HEAD_BLOCKS>, TILE_HEADS>;

@compute @workgroup_size(HEAD_BLOCKS, TILE_HEADS)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) local: vec3u) {
  let block = id.x;
  let head = id.y;
  let token = select(min(id.z, step.tokens - 1u), id.z, DECODING);
  var loaded = loadHead(token, min(head, INPUT_HEADS - 1u), block);
  if HAS_NORM {
    squares[local.y][block] = loaded.squares;
    workgroupBarrier();
    var sum = 0.0;
    for (var i = 0u; i < HEAD_BLOCKS; i++) {
      sum += squares[local.y][i];
    }
    loaded.values *= normFactor(head, sum);
  }
  if head < QUERY_HEADS {
    output[(token * QUERY_HEADS + head) * HEAD_BLOCKS + block] = loaded.values;
  } else if head < INPUT_HEADS {
    let position = select(step.chunk.position + id.z, rowOf(token).position, DECODING);
    cache[keyIndex(rowOf(token), position, head - QUERY_HEADS) + block] = packEntry(loaded.values);
  }
}
