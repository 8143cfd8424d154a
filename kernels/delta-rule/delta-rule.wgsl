// The gated delta rule, token after token. A workgroup takes one value head, and each thread keeps one
// column of its matrix in registers: a column's update needs no other, so nothing is summed between
// threads inside the recurrence. Queries and keys are staged TILE_TOKENS at a time.
//
// The descriptor supplies `queryAt`, `keyAt`, `valueAt`, `decayAt`, `strengthAt` and `gateAt`.

var<uniform> step: Step;
// Each head's log rate, each head's decay bias, then the gain of the norm.
var<storage, read> parameters: array<f32>;
// [head][four keys][value]
var<storage, read_write> state: array<vec4f>;
var<storage, read_write> output: array<f32>;

const VALUE_QUADS = VALUE_SIZE / 4u;

struct Token {
  // These bring the query and the key to their lengths.
  queryFactor: f32,
  keyFactor: f32,
  decay: f32,
  strength: f32,
}

var<workgroup> queries: array<array<vec4f, KEY_QUADS>, TILE_TOKENS>;
var<workgroup> keys: array<array<vec4f, KEY_QUADS>, TILE_TOKENS>;
var<workgroup> tokens: array<Token, TILE_TOKENS>;
// The values, which the results replace. One more a row keeps rows in different banks.
var<workgroup> values: array<array<f32, VALUE_SIZE + 1u>, TILE_TOKENS>;
var<workgroup> normFactors: array<f32, TILE_TOKENS>;

// ln(1 + e^x). Where e^x is small, adding one would round it away.
fn softplus(x: f32) -> f32 {
  let small = exp(-abs(x));
  return max(x, 0.0) + select(log(1.0 + small), small * (1.0 - small * (0.5 - small / 3.0)), small < 0.02);
}

fn describe(slot: u32, token: u32, head: u32) -> Token {
  let rate = exp(parameters[head]) * softplus(decayAt(token, head / 4u)[head % 4u] + parameters[HEADS + head]);
  let strength = sigmoid(strengthAt(token, head / 4u))[head % 4u];
  var squares = vec2f(1e-6);
  for (var quad = 0u; quad < KEY_QUADS; quad++) {
    squares += vec2f(dot(queries[slot][quad], queries[slot][quad]), dot(keys[slot][quad], keys[slot][quad]));
  }
  return Token(inverseSqrt(squares.x * f32(4u * KEY_QUADS)), inverseSqrt(squares.y), exp(-rate), strength);
}

@compute @workgroup_size(VALUE_SIZE)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let head = group.x;
  let firstState = head * KEY_QUADS * VALUE_SIZE + thread;
  let ownQuad = head * VALUE_QUADS + thread / 4u;
  var column: array<vec4f, KEY_QUADS>;
  for (var quad = 0u; quad < KEY_QUADS; quad++) { // unroll
    column[quad] = select(vec4f(), state[firstState + quad * VALUE_SIZE], step.position > 0u);
  }

  for (var first = 0u; first < step.tokens; first += TILE_TOKENS) {
    let count = min(TILE_TOKENS, step.tokens - first);
    for (var index = thread; index < count * KEY_QUADS; index += VALUE_SIZE) {
      let slot = index / KEY_QUADS;
      let quad = index % KEY_QUADS;
      queries[slot][quad] = queryAt(first + slot, head / GROUP * KEY_QUADS + quad);
      keys[slot][quad] = keyAt(first + slot, head / GROUP * KEY_QUADS + quad);
    }
    var gates: array<f32, TILE_TOKENS>;
    for (var slot = 0u; slot < TILE_TOKENS; slot++) { // unroll
      let token = first + min(slot, count - 1u);
      values[slot][thread] = valueAt(token, ownQuad)[thread % 4u];
      gates[slot] = gateAt(token, ownQuad)[thread % 4u];
    }
    workgroupBarrier();
    if thread < count {
      tokens[thread] = describe(thread, first + thread, head);
    }
    workgroupBarrier();

    for (var slot = 0u; slot < count; slot++) {
      let token = tokens[slot];
      var recalled = vec4f();
      for (var quad = 0u; quad < KEY_QUADS; quad++) { // unroll
        recalled = fma(column[quad], keys[slot][quad], recalled);
      }
      let error = values[slot][thread] - token.decay * token.keyFactor * dot(recalled, vec4f(1.0));
      let correction = vec4f(token.strength * token.keyFactor * error);
      var read = vec4f();
      for (var quad = 0u; quad < KEY_QUADS; quad++) { // unroll
        column[quad] = fma(keys[slot][quad], correction, column[quad] * token.decay);
        read = fma(column[quad], queries[slot][quad], read);
      }
      values[slot][thread] = token.queryFactor * dot(read, vec4f(1.0));
    }
    workgroupBarrier();

    if GATED {
      if thread < count {
        var squares = 0.0;
        for (var i = 0u; i < VALUE_SIZE; i++) {
          squares += values[thread][i] * values[thread][i];
        }
        normFactors[thread] = inverseSqrt(squares / f32(VALUE_SIZE) + EPSILON);
      }
      workgroupBarrier();
    }
    for (var slot = 0u; slot < TILE_TOKENS; slot++) { // unroll
      var result = values[slot][thread];
      if GATED {
        result *= normFactors[slot] * parameters[2u * HEADS + thread] * silu(vec4f(gates[slot])).x;
      }
      if slot < count {
        output[((first + slot) * HEADS + head) * VALUE_SIZE + thread] = result;
      }
    }
  }

  if step.frozen == 0u {
    for (var quad = 0u; quad < KEY_QUADS; quad++) { // unroll
      state[firstState + quad * VALUE_SIZE] = column[quad];
    }
  }
}
