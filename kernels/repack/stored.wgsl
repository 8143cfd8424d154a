// Reads a checkpoint's matrix, however it is stored: see src/graph/storage.ts. The layouts VALUES, SCALES,
// ZEROS and the rest are constants, so each kind of checkpoint compiles to its own few instructions.

// A layout that the storage lacks has `bits == 0`.
struct FieldLayout {
  segment: u32,
  kind: u32,
  bits: u32,
  cellRows: u32,
  cellColumns: u32,
  transposed: bool,
  acrossLines: bool,
  evenFirst: bool,
  storedMinusOne: bool,
}

var<storage, read> stored: array<vec4u>;

fn storedWord(bit: u32) -> u32 {
  return stored[bit / 128u][bit / 32u % 4u];
}

fn fieldOfCell(fields: FieldLayout, cell: vec2u) -> u32 {
  let line = select(cell.x, cell.y, fields.transposed);
  var place = select(cell.y, cell.x, fields.transposed);
  if fields.evenFirst {
    place = place / 8u * 8u + place % 8u / 2u + place % 2u * 4u;
  }
  let origin = tile.segments[fields.segment].x;
  let lineBits = tile.segments[fields.segment].y;
  var bit = origin + line * lineBits + place * fields.bits;
  if fields.acrossLines {
    bit = origin + line * fields.bits / 32u * lineBits + place * 32u + line * fields.bits % 32u;
  }
  let mask = 0xffffffffu >> (32u - fields.bits);
  let fillsWords = countOneBits(fields.bits) == 1u;
  var field = (storedWord(bit) + select(0u, 0xffffffffu / mask, fields.storedMinusOne && fillsWords)) >> (bit % 32u);
  if !fillsWords && bit % 32u + fields.bits > 32u {
    field |= storedWord(bit + select(32u, lineBits, fields.acrossLines)) << (32u - bit % 32u);
  }
  return (field + u32(fields.storedMinusOne && !fillsWords)) & mask;
}

// An I8 is returned plus 128, which the storage's OFFSET subtracts again.
fn fieldAt(fields: FieldLayout, row: u32, column: u32) -> u32 {
  let field = fieldOfCell(fields, vec2u(row / fields.cellRows, column / fields.cellColumns));
  return field ^ select(0u, 128u, fields.kind == TYPE_I8);
}

// Decodes an FP8 or FP4: a sign, `fractionBits` of mantissa, and an exponent with this bias.
fn smallFloat(field: u32, bits: u32, fractionBits: u32, bias: i32) -> f32 {
  let signBit = 1u << (bits - 1u);
  let exponent = (field & (signBit - 1u)) >> fractionBits;
  let units = (field & ((1u << fractionBits) - 1u)) + (min(exponent, 1u) << fractionBits);
  let size = ldexp(f32(units), i32(max(exponent, 1u)) - bias - i32(fractionBits));
  return select(size, -size, field >= signBit);
}

fn numberAt(fields: FieldLayout, row: u32, column: u32) -> f32 {
  if fields.bits == 0u {
    return 0.0;
  }
  let field = fieldAt(fields, row, column);
  switch fields.kind {
    case TYPE_F32: { return bitcast<f32>(field); }
    case TYPE_F16: { return unpack2x16float(field).x; }
    case TYPE_BF16: { return bitcast<f32>(field << 16u); }
    case TYPE_E8M0: { return bitcast<f32>(field << 23u); }
    case TYPE_E4M3: { return smallFloat(field, 8u, 3u, 7); }
    case TYPE_E2M1: { return smallFloat(field, 4u, 1u, 1); }
    default: { return f32(field); }
  }
}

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
  if SCALES.bits == 0u && !VALUES.transposed {
    return loadEight((tile.segments[0].x + row * tile.segments[0].y) / 128u + block * VALUES.bits / 16u);
  }
  var values: mat2x4f;
  for (var i = 0u; i < 8u; i++) {
    var value = numberAt(VALUES, row, 8u * block + i);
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
