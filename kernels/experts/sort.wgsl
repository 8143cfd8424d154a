// Counting-sorts a chunk's choices by expert and cuts each expert's rows into tiles, in one workgroup, so
// that a grouped GEMM needs no readback. The order within an expert varies, but no result depends on it.

var<uniform> step: Step;
var<storage, read> routing: array<Choice>;
var<storage, read_write> sorted: Sorted;

var<workgroup> counts: array<atomic<u32>, EXPERTS>;
var<workgroup> cursors: array<atomic<u32>, EXPERTS>;

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
  let choices = step.tokens * CHOICES;
  for (var choice = thread; choice < choices; choice += THREADS) {
    atomicAdd(&counts[routing[choice].expert], 1u);
  }
  for (var tile = thread; tile < MAX_TILES; tile += THREADS) {
    sorted.tiles[tile] = Tile();
  }
  workgroupBarrier();
  storageBarrier();

  for (var expert = thread; expert < EXPERTS; expert += THREADS) {
    var offset = 0u;
    var tile = 0u;
    for (var earlier = 0u; earlier < expert; earlier++) {
      let count = atomicLoad(&counts[earlier]);
      offset += count;
      tile += (count + TILE_ROWS - 1u) / TILE_ROWS;
    }
    atomicStore(&cursors[expert], offset);
    let end = offset + atomicLoad(&counts[expert]);
    for (var first = offset; first < end; first += TILE_ROWS) {
      sorted.tiles[tile] = Tile(expert, first, min(end - first, TILE_ROWS));
      tile++;
    }
  }
  workgroupBarrier();

  for (var choice = thread; choice < choices; choice += THREADS) {
    sorted.choices[atomicAdd(&cursors[routing[choice].expert], 1u)] = choice;
  }
}
