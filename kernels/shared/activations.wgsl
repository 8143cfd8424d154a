// The activations, named as the graph names them.

fn sigmoid(x: vec4f) -> vec4f {
  // The bound keeps exp finite.
  return 1.0 / (1.0 + exp(min(-x, vec4f(80.0))));
}

fn silu(x: vec4f) -> vec4f {
  return x * sigmoid(x);
}

// Not `max`, which may turn a NaN into zero.
fn relu(x: vec4f) -> vec4f {
  return select(x, vec4f(), x < vec4f());
}

// The normal distribution's tail comes from Abramowitz and Stegun's formula 7.1.26, good to 1e-7.
fn gelu(x: vec4f) -> vec4f {
  let z = min(abs(x) * 0.7071067811865476, vec4f(10.0));
  let t = 1.0 / (1.0 + 0.3275911 * z);
  let series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
  let tail = 0.5 * series * exp(-z * z);
  return x * select(1.0 - tail, tail, x < vec4f());
}

fn geluTanh(x: vec4f) -> vec4f {
  return 0.5 * x * (1.0 + clampedTanh(0.7978845608028654 * (x + 0.044715 * x * x * x)));
}

fn clampedGlu(gate: vec4f, up: vec4f, limit: f32, sharpness: f32) -> vec4f {
  let capped = min(gate, vec4f(limit));
  return (clamp(up, vec4f(-limit), vec4f(limit)) + 1.0) * capped * sigmoid(sharpness * capped);
}
