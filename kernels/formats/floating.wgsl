// What the floating-point formats share.

fn addProducts(sums: vec4f, block: Block, inputs: mat2x4f) -> vec4f {
  var values: Decoded;
  decode(&values, block);
  return addColumns(addColumns(sums, values[0], inputs[0]), values[1], inputs[1]);
}

fn addRun(sums: vec4f, block: Block, products: vec4f, inputSum: f32) -> vec4f {
  return sums + products;
}

fn packAffine(affine: vec2f, block: u32) -> u32 {
  return 0u;
}
