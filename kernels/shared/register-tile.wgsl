// The inner loop of a float32 GEMM, shared by matmul and attention. A workgroup is 16 threads wide. Thread
// (x, y) keeps ROWS rows by four columns in registers, so each value that it reads from workgroup memory
// serves several sums. A term is one index of the reduced dimension K, and a slice is four terms.

const TILE_WIDTH = 16u;

// [row][LEFT_STRIDE], four terms a vector.
var<workgroup> left: array<vec4f, TILE_ROWS * LEFT_STRIDE>;
// [term][x], four columns a vector.
var<workgroup> right: array<vec4f, 4u * SLICES * TILE_WIDTH>;

// The XOR swizzle avoids bank conflicts between threads that store different slices of one column.
fn rightIndex(slice: u32, term: u32, x: u32) -> u32 {
  return (4u * slice + term) * TILE_WIDTH + (x ^ slice);
}

// Stages a slice of the right operand: four terms (the matrix's columns) of thread x's four columns.
fn stageRight(slice: u32, x: u32, terms: mat4x4f) {
  for (var term = 0u; term < 4u; term++) { // unroll
    right[rightIndex(slice, term, x)] = terms[term];
  }
}

// Adds the product of the SLICES staged slices with those of `left` from `firstSlice` on.
fn accumulate(sums: ptr<function, array<vec4f, ROWS>>, x: u32, y: u32, firstSlice: u32) {
  for (var first = 0u; first < SLICES; first += UNROLLED_SLICES) {
    for (var offset = 0u; offset < UNROLLED_SLICES; offset++) { // unroll
      let slice = first + offset;
      let b0 = right[rightIndex(slice, 0u, x)];
      let b1 = right[rightIndex(slice, 1u, x)];
      let b2 = right[rightIndex(slice, 2u, x)];
      let b3 = right[rightIndex(slice, 3u, x)];
      for (var row = 0u; row < ROWS; row++) { // unroll
        let a = left[(y * ROWS + row) * LEFT_STRIDE + firstSlice + slice];
        (*sums)[row] = fma(a.wwww, b3, fma(a.zzzz, b2, fma(a.yyyy, b1, fma(a.xxxx, b0, (*sums)[row]))));
      }
    }
  }
}
