// The GEMV in float32, for every format. A thread takes a block of inputs at a time.
//
// With experts, a tile has one row: one of a token's chosen experts. If IS_MIXED, it is the weighted sum of all
// the token's MIXED experts instead, as if their matrices stood side by side.

var<storage, read> input: array<mat2x4f>;
var<storage, read> gain: array<mat2x4f>;
var<storage, read> routing: array<Choice>;

// With HAS_POST_NORM the layer's input is `stream + norm(input)`, where `stream` is the residual stream.
// Every workgroup computes that for itself, and those of the first quads store it in `newStream`.
var<storage, read> postGain: array<mat2x4f>;
var<storage, read> stream: array<mat2x4f>;
var<storage, read> streamFactor: array<f32>;
var<storage, read_write> newStream: array<mat2x4f>;

const ALL_BLOCKS = MIXED * BLOCKS;

// All that a thread loads for one block of inputs.
struct Operands {
  inputs: array<mat2x4f, TILE_ROWS>,
  streams: array<mat2x4f, TILE_ROWS>,
  gain: mat2x4f,
  postGain: mat2x4f,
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
    let place = (firstRow + row) / FAN_OUT * BLOCKS + block;
    (*operands).inputs[row] = input[place];
    (*operands).streams[row] = stream[place];
  }
  (*operands).gain = gain[block];
  (*operands).postGain = postGain[block];
  let inside = ROUNDS * UNROLLED * THREADS == ALL_BLOCKS || wanted < ALL_BLOCKS;
  (*operands).factor = select(0.0, choice.weight, inside);
}

fn postNormFactor(thread: Thread, row: u32) -> f32 {
  var squares = 0.0;
  for (var block = thread.index; block < BLOCKS; block += THREADS) {
    squares = addSquares(squares, input[row * BLOCKS + block]);
  }
  let sum = sumScalar(thread, squares);
  workgroupBarrier();
  return POST_SCALE * normFactor(sum, POST_EPSILON);
}

fn addSquares(sum: f32, values: mat2x4f) -> f32 {
  return sum + dotEight(values, values);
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
  var postFactors: array<f32, TILE_ROWS>;
  for (var round = 0u; round < ROUNDS; round++) {
    let first = round * UNROLLED * THREADS + thread.index;
    var operands: array<Operands, UNROLLED>;
    for (var i = 0u; i < UNROLLED; i++) { // unroll
      var loaded: Operands;
      loadOperands(&loaded, first + i * THREADS, tile, expert);
      operands[i] = loaded;
    }
    if HAS_POST_NORM && round == 0u {
      for (var row = 0u; row < TILE_ROWS; row++) { // unroll
        postFactors[row] = postNormFactor(thread, tile.firstRow + row);
      }
    }
    // To save registers, a compiler sinks each load to its use, which serialises their latencies. It moves no
    // load across a barrier.
    if OVERLAP_LOADS {
      workgroupBarrier();
    }
    for (var i = 0u; i < UNROLLED; i++) { // unroll
      let block = first + i * THREADS;
      for (var row = 0u; row < TILE_ROWS; row++) { // unroll
        var inputs = operands[i].inputs[row];
        if HAS_POST_NORM {
          inputs = operands[i].streams[row] + multiplyEight(inputs, operands[i].postGain) * postFactors[row];
          if HAS_STREAM_FACTOR {
            inputs *= streamFactor[0];
          }
          if tile.firstQuad == 0u && block < BLOCKS {
            newStream[(tile.firstRow + row) * BLOCKS + block] = inputs;
          }
        }
        inputs *= operands[i].factor;
        if HAS_NORM {
          squares[row % SCALARS] = addSquares(squares[row % SCALARS], inputs);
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
