// The GEMV in float32, for every format. A thread takes a block of inputs at a time.
//
// With experts, a tile has one row: one of a token's chosen experts. If IS_MIXED, it is the weighted sum of all
// the token's MIXED experts instead, as if their matrices stood side by side.
//
// With HAS_POST_NORM there is one row. Every workgroup computes its input by post-norm.wgsl, which also declares
// `input`, and the first stores it in `newStream`.

var<storage, read> gain: array<mat2x4f>;
var<storage, read> routing: array<Choice>;

const ALL_BLOCKS = MIXED * BLOCKS;

// All that a thread loads for one block of inputs.
struct Operands {
  inputs: array<mat2x4f, TILE_ROWS>,
  gain: mat2x4f,
  postGain: mat2x4f,
  stream: mat2x4f,
  factor: f32,
  weights: array<Block, TILE_QUADS>,
}

fn loadOperands(operands: ptr<function, Operands>, wanted: u32, tile: Tile, rowExpert: u32) {
  // A thread past the end repeats the last block with a factor of zero, so that no branch holds up a load.
  let index = min(wanted, ALL_BLOCKS - 1u);
  let block = index % BLOCKS;
  let firstRow = tile.firstRow * MIXED + index / BLOCKS;
  var choice = Choice(rowExpert, 1.0);
  if IS_MIXED {
    choice = routing[firstRow];
  }
  for (var quad = 0u; quad < TILE_QUADS; quad++) { // unroll
    var stored: Block;
    loadBlock(&stored, weightQuad(choice.expert, tile.firstQuad + quad), block);
    (*operands).weights[quad] = stored;
  }
  for (var row = 0u; row < TILE_ROWS; row++) { // unroll
    (*operands).inputs[row] = input[(firstRow + row) / FAN_OUT * BLOCKS + block];
  }
  (*operands).gain = gain[block];
  (*operands).postGain = postGain[block];
  (*operands).stream = stream[block];
  let inside = ROUNDS * UNROLLED * THREADS == ALL_BLOCKS || wanted < ALL_BLOCKS;
  (*operands).factor = select(0.0, choice.weight, inside);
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
  let storedQuad = tile.firstQuad + ownQuad(thread);
  var destination = findDestination(tile.firstRow + ownRow(thread), expert, storedQuad);
  if MIXES_BIASES {
    destination.bias = vec4f();
    for (var i = 0u; i < MIXED; i++) {
      let choice = routing[tile.firstRow * MIXED + i];
      destination.bias += choice.weight * biasAt(choice.expert, storedQuad);
    }
  }

  var sums: array<vec4f, SUMS>;
  var squares: array<f32, SCALARS>;
  var postFactor = 0.0;
  for (var round = 0u; round < ROUNDS; round++) {
    let first = round * UNROLLED * THREADS + thread.index;
    var operands: array<Operands, UNROLLED>;
    for (var i = 0u; i < UNROLLED; i++) { // unroll
      var loaded: Operands;
      loadOperands(&loaded, first + i * THREADS, tile, expert);
      operands[i] = loaded;
    }
    if HAS_POST_NORM && round == 0u {
      postFactor = postNormFactor(thread, 0u);
    }
    keepLoadsTogether();
    for (var i = 0u; i < UNROLLED; i++) { // unroll
      let block = first + i * THREADS;
      for (var row = 0u; row < TILE_ROWS; row++) { // unroll
        var inputs = operands[i].inputs[row];
        if HAS_POST_NORM {
          inputs = joinStream(operands[i].stream, inputs, operands[i].postGain, postFactor);
          if tile.firstQuad == 0u && block < BLOCKS {
            newStream[block] = inputs;
          }
        }
        inputs *= operands[i].factor;
        if HAS_NORM {
          squares[row % SCALARS] += dotEight(inputs, inputs);
          inputs = multiplyEight(inputs, operands[i].gain);
        }
        for (var quad = 0u; quad < TILE_QUADS; quad++) { // unroll
          sums[row * TILE_QUADS + quad] += dotBlock(operands[i].weights[quad], inputs);
        }
      }
    }
  }
  storeTile(thread, destination, sums, squares);
}
