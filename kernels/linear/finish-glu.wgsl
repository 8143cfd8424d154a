// Gate and up rows alternate, so a quad of sums is two outputs.

alias Finished = vec2f;

fn finish(values: vec4f) -> Finished {
  return gated(values.xzxz, values.ywyw).xy;
}
