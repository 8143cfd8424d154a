// Reads a matrix whose values, scales, zero points and biases are tensors of their own, or one of plain floats.

// The step and the bias of a pre-quantised weight, with its zero point folded into the bias.
fn storedAffine(row: u32, ownColumn: u32) -> vec2f {
  var column = ownColumn;
  if GROUPS.bits > 0u {
    column = fieldAt(GROUPS, row, ownColumn) * SCALES.cellColumns;
  }
  let step = numberAt(SCALES, row, column);
  return vec2f(step, numberAt(BIASES, row, column) - step * (numberAt(ZEROS, row, column) + OFFSET));
}

fn storedCodes(row: u32, block: u32) -> mat2x4f {
  var codes: mat2x4f;
  for (var i = 0u; i < 8u; i++) { // unroll
    codes[i / 4u][i % 4u] = f32(fieldAt(VALUES, row, 8u * block + i));
  }
  return codes;
}

fn storedValues(row: u32, block: u32) -> mat2x4f {
  if SCALES.bits == 0u && !VALUES.transposed && SHORT_ROW == 0u {
    return loadEight((tile.segments[0].x + row * tile.segments[0].y) / 128u + storedColumn(8u * block) * VALUES.bits / 128u);
  }
  var values: mat2x4f;
  for (var i = 0u; i < 8u; i++) {
    var value = numberAt(VALUES, row, select(8u * block + i, 0u, SHORT_ROW > 0u && 8u * block + i >= SHORT_ROW));
    if SCALES.bits > 0u {
      value = dot(vec2f(value, 1.0), storedAffine(row, 8u * block + i));
    }
    values[i / 4u][i % 4u] = value;
  }
  return values;
}

// The fast path for unquantised checkpoints: eight consecutive floats in whole vec4u loads.
fn loadEight(index: u32) -> mat2x4f {
  if VALUES.kind == TYPE_F32 {
    return mat2x4f(bitcast<vec4f>(stored[index]), bitcast<vec4f>(stored[index + 1u]));
  }
  if VALUES.kind == TYPE_F16 {
    return unpackEight(stored[index]);
  }
  let even = bitcast<vec4f>(stored[index] << vec4u(16u));
  let odd = bitcast<vec4f>(stored[index] & vec4u(0xffff0000u));
  return mat2x4f(vec4f(even.x, odd.x, even.y, odd.y), vec4f(even.z, odd.z, even.w, odd.w));
}
