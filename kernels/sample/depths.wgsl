// How the stages between "adjust" and "pick" read a row's scores.

var<storage, read> scores: array<f32>;

// A token past the vocabulary repeats the last, so that no branch holds up the load.
fn depthOf(token: u32, row: u32) -> f32 {
  let score = scores[row * STRIDE + min(token, VOCABULARY - 1u)];
  return (fromOrdered(atomicLoad(&searches[row].peak)) - score) * settingsOf(row).inverseTemperature;
}
