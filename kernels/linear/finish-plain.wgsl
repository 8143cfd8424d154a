alias Finished = vec4f;

fn finish(values: vec4f) -> Finished {
  return activate(values);
}
