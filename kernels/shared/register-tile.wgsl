// The inner loop of a float32 GEMM, shared by matmul and attention. A workgroup is 16 threads wide. Thread
// (x, y) keeps ROWS rows by four columns in registers, so each value that it reads from workgroup memory
// serves several sums. A term is one index of the reduced dimension K, and a slice is four terms.

const TILE_WIDTH = 16u;

// [y][row][LEFT_STRIDE], four terms a vector. Both arrays are padded by one, to avoid bank conflicts.
var<workgroup> left: array<array<vec4f, ROWS * LEFT_STRIDE + 1u>, TILE_ROWS / ROWS>;
// [slice][term][x], four columns a vector.
var<workgroup> right: array<array<vec4f, 4u * TILE_WIDTH + 1u>, SLICES>;

fn stageLeft(row: u32, slice: u32, terms: vec4f) {
  left[row / ROWS][row % ROWS * LEFT_STRIDE + slice] = terms;
}

// Stages a slice of the right operand: four terms (the matrix's columns) of thread x's four columns.
fn stageRight(slice: u32, x: u32, terms: mat4x4f) {
  for (var term = 0u; term < 4u; term++) { // unroll
    right[slice][term * TILE_WIDTH + x] = terms[term];
  }
}

// Adds the product of a slice of `left` with a slice of `right`.
fn accumulate(sums: ptr<function, array<vec4f, ROWS>>, place: vec2u, leftSlice: u32, rightSlice: u32) {
  var b: mat4x4f;
  for (var term = 0u; term < 4u; term++) { // unroll
    b[term] = right[rightSlice][term * TILE_WIDTH + place.x];
  }
  for (var row = 0u; row < ROWS; row++) { // unroll
    // The remainder shows the compiler that the index needs no bounds check.
    let a = left[place.y][row * LEFT_STRIDE + leftSlice % LEFT_STRIDE];
    (*sums)[row] = fma(a.wwww, b[3], fma(a.zzzz, b[2], fma(a.yyyy, b[1], fma(a.xxxx, b[0], (*sums)[row]))));
  }
}
