// Ends a step that checked drafts. A guess is right if the row before it picked that very token, and then the pick of
// its own row is the sequence's next. Each such pick is marked for the host. A thread takes the draft that starts at
// its row.

var<storage, read_write> picked: Picked;

@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) group: vec3u) {
  let first = step.rows[group.y];
  let sequence = first.sequence;
  let source = TEXT_START + first.position - texts[sequence].lag;
  var isRight = true;
  for (var index = 1u; index < first.width; index++) {
    // pick.wgsl has moved the row's position and its slot on by one.
    let row = step.rows[group.y + index];
    let token = picked.tokens[row.pick - 1u];
    isRight = isRight && row.guess == step.feeds[sequence].token;
    if isRight {
      advance(sequence, row.position, token);
    }
    let marks = select(REJECTED, 0u, isRight) | select(0u, PREDICTED, source + index <= TEXT_START);
    picked.tokens[row.pick - 1u] = min(token, PREDICTED - 1u) | marks;
  }
}
