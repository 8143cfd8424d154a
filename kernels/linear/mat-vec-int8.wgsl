// The GEMV in int8, for affine 4-bit weights. A thread takes a run of inputs at a time, and applies the scales once
// to its integer sums. It rounds the run itself unless IS_ROUNDED, with the same result.

var<storage, read> rounded: array<vec4u>;

fn runAt(row: u32, run: u32) -> Run {
  if IS_ROUNDED {
    let codes = array(rounded[roundedIndex(row, run, 0u)], rounded[roundedIndex(row, run, 1u)]);
    return Run(codes, bitcast<vec4f>(rounded[roundedIndex(row, run, 2u)]));
  }
  return roundRun(row, run);
}

fn dotCodes(rows: vec4u, inputs: u32) -> vec4i {
  return vec4i(
    dot4I8Packed(rows.x, inputs), dot4I8Packed(rows.y, inputs), dot4I8Packed(rows.z, inputs), dot4I8Packed(rows.w, inputs),
  );
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, thread: Thread) {
  let tile = tileOf(group);
  if tile.firstQuad >= QUADS {
    return;
  }
  let destination = findDestination(tile.firstRow + ownRow(thread), 0u, tile.firstQuad + ownQuad(thread));

  var sums: array<vec4f, SUMS>;
  var squares: array<f32, SCALARS>;
  for (var round = 0u; round < ROUNDS; round++) {
    // A thread past the end repeats the last run with measures of zero, so that no branch holds up a load.
    let wanted = round * THREADS + thread.index;
    let inside = ROUNDS * THREADS == RUNS || wanted < RUNS;
    let index = min(wanted, RUNS - 1u);
    var blocks: array<array<Block, 4>, TILE_QUADS>;
    for (var quad = 0u; quad < TILE_QUADS; quad++) { // unroll
      for (var i = 0u; i < 4u; i++) { // unroll
        var stored: Block;
        loadBlock(&stored, weightQuad(0u, tile.firstQuad + quad), blockOf(index, i));
        blocks[quad][i] = stored;
      }
    }
    var runs: array<Run, TILE_ROWS>;
    for (var row = 0u; row < TILE_ROWS; row++) { // unroll
      runs[row] = runAt(tile.firstRow + row, index);
      runs[row].measures = select(vec4f(), runs[row].measures, inside);
      squares[row % SCALARS] += runs[row].measures.z;
    }
    keepLoadsTogether();
    for (var quad = 0u; quad < TILE_QUADS; quad++) { // unroll
      // Without the initialiser, Tint zeroes a variable once and not in each iteration.
      var dots = array<vec4i, TILE_ROWS>();
      for (var i = 0u; i < 8u; i++) { // unroll
        let codes = signedCodes(blocks[quad][i / 2u])[i % 2u];
        for (var row = 0u; row < TILE_ROWS; row++) { // unroll
          dots[row] += dotCodes(codes, runs[row].codes[i / 4u][i % 4u]);
        }
      }
      let affine = unpackAffine(blocks[quad][0].affine, blocks[quad][0].index);
      for (var row = 0u; row < TILE_ROWS; row++) { // unroll
        let measures = runs[row].measures;
        let biased = fma(affine[1], measures.yyyy, sums[row * TILE_QUADS + quad]);
        sums[row * TILE_QUADS + quad] = fma(affine[0], vec4f(dots[row]) * (measures.x / f32(LEVELS)), biased);
      }
    }
  }
  storeTile(thread, destination, sums, squares);
}
