// The GEMV in float32, for every format.
//
// With experts, a tile has one row: one of a token's chosen experts. If IS_MIXED, it is the weighted sum of all
// the token's MIXED experts instead, as if their matrices stood side by side.

var<storage, read> routing: array<Choice>;

const ALL_RUNS = MIXED * RUNS;

fn ownDestination(thread: Thread, tile: Tile, expert: u32) -> Destination {
  let quad = tile.firstQuad + ownQuad(thread);
  var destination = findDestination(tile.firstRow + ownRow(thread), expert, quad);
  if MIXES_BIASES {
    destination.bias = vec4f();
    for (var i = 0u; i < MIXED; i++) { // unroll
      let choice = routing[tile.firstRow * MIXED + i];
      destination.bias += choice.weight * biasAt(choice.expert, quad);
    }
  }
  return destination;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, thread: Thread) {
  let tile = tileOf(group);
  var expert = 0u;
  if ROUTED && !IS_MIXED {
    expert = routing[tile.firstRow].expert;
  }
  if tile.firstQuad >= QUADS || !holdsExpert(expert) {
    return;
  }

  var sums: array<vec4f, SUMS>;
  var squares: array<f32, SCALARS>;
  var postFactor = 0.0;
  for (var round = 0u; round < ROUNDS; round++) {
    // A thread past the end repeats the last run with a share of zero, so that no branch holds up a load.
    let wanted = round * THREADS + thread.index;
    let inside = ROUNDS * THREADS == ALL_RUNS || wanted < ALL_RUNS;
    let index = min(wanted, ALL_RUNS - 1u);
    let run = index % RUNS;
    let firstRow = tile.firstRow * MIXED + index / RUNS;
    var choice = Choice(expert, 1.0);
    if IS_MIXED {
      choice = routing[firstRow];
    }
    let share = select(0.0, choice.weight, inside);
    var rows: array<RunInputs, TILE_ROWS>;
    for (var row = 0u; row < TILE_ROWS; row++) { // unroll
      var inputs: RunInputs;
      loadInputs(&inputs, (firstRow + row) / FAN_OUT, run);
      rows[row] = inputs;
    }
    var blocks: TileBlocks;
    loadBlocks(&blocks, choice.expert, tile, run);
    if HAS_POST_NORM && round == 0u {
      postFactor = postNormFactor(thread, 0u);
    }
    keepLoadsTogether();

    for (var row = 0u; row < TILE_ROWS; row++) { // unroll
      var inputs = rows[row];
      let runSquares = applyNorms(&inputs, run, postFactor, inside && tile.firstQuad == 0u);
      squares[row % SCALARS] = fma(share, runSquares, squares[row % SCALARS]);
      var inputSums = vec4f();
      for (var i = 0u; i < RUN_BLOCKS; i++) { // unroll
        inputSums = inputSums + inputs.values[i][0] + inputs.values[i][1];
      }
      for (var quad = 0u; quad < TILE_QUADS; quad++) { // unroll
        var products = vec4f();
        for (var i = 0u; i < RUN_BLOCKS; i++) { // unroll
          products = addProducts(products, blocks[quad][i], inputs.values[i]);
        }
        let at = row * TILE_QUADS + quad;
        sums[at] = addRun(sums[at], blocks[quad][0], share * products, share * sumFour(inputSums));
      }
    }
  }
  storeTile(thread, ownDestination(thread, tile, expert), sums, squares);
}
