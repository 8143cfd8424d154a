// The online softmax's state over some of the keys, for one quad of a head: the highest score (the peak), the
// sum of the weights exp2(score - peak), and the sum of the weighted values.
struct Partial {
  peak: f32,
  weight: f32,
  sum: vec4f,
}

const HEAD_QUADS = 2u * HEAD_BLOCKS;

// Partial results are [token and head][split][the sums, then the peak and the weight].
fn partialIndex(head: u32, split: u32) -> u32 {
  return (head * MAX_SPLITS + split) * (HEAD_QUADS + 1u);
}
