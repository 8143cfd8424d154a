// Finishes a chunk's queries, and writes its keys and values to the cache. Heads are numbered queries
// first, and a workgroup takes TILE_HEADS of one token.

var<storage, read_write> cache: array<vec4u>;
var<storage, read_write> output: array<mat2x4f>;

var<workgroup> squares: array<array<f32, HEAD_BLOCKS>, TILE_HEADS>;

@compute @workgroup_size(HEAD_BLOCKS, TILE_HEADS)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) local: vec3u) {
  let block = id.x;
  let token = id.z;
  let isQuery = id.y < QUERY_HEADS;
  let keyHead = id.y - QUERY_HEADS;

  var head: HeadBlock;
  if isQuery {
    head = loadQuery(token, id.y, block);
  } else if keyHead < KEY_HEADS {
    head = loadKey(token, keyHead, block);
  }
  if HAS_NORM {
    squares[local.y][block] = head.squares;
    workgroupBarrier();
    var sum = 0.0;
    for (var i = 0u; i < HEAD_BLOCKS; i++) {
      sum += squares[local.y][i];
    }
    head.values *= normFactor(sum);
  }

  if isQuery {
    output[(token * QUERY_HEADS + id.y) * HEAD_BLOCKS + block] = head.values;
  } else if keyHead < KEY_HEADS {
    let index = keyIndex(step.position + token, keyHead) + block;
    cache[index] = packEight(head.values);
    cache[index + VALUE_BLOCKS] = packEight(loadValue(token, keyHead, block));
  }
}
