// What the formats with integer codes share.

// Converts the code at bit `first` of each word without shifting it down. A shift would cost an instruction
// per weight, while `unitAt` cancels the bit position with one multiplication per column.
fn codesAt(words: vec4u, first: u32) -> vec4f {
  return vec4f(words & vec4u((LEVELS - 1u) << first));
}

fn unitAt(first: u32) -> f32 {
  return 1.0 / (f32(LEVELS) * f32(1u << first));
}

fn decode(values: ptr<function, Decoded>, block: Block) {
  let affine = unpackAffine(block.affine, block.index);
  let words = codeWords(block);
  for (var i = 0u; i < 8u; i++) { // unroll
    let place = placeOf(i);
    (*values)[i / 4u][i % 4u] = fma(codesAt(words[place.x], place.y) * unitAt(place.y), affine[0], affine[1]);
  }
}
