// A thread's (x, y) in a workgroup that is `width` threads wide. Neighbours alternate between two values of y, so
// that pairs of threads read the same address of either operand. NVIDIA then reads workgroup memory twice as fast.
fn placeInGrid(thread: u32, width: u32) -> vec2u {
  return vec2u(thread / 2u % width, thread / (2u * width) * 2u + thread % 2u);
}
