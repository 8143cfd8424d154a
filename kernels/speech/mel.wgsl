// Whisper's log-mel spectrogram, one workgroup a frame. A thread sums one frequency's DFT directly: at 400 points
// that is a fraction of the encoder's work, and needs no FFT of mixed radix.

struct Window {
  // Frames from here on lie past the audio's end, and are zero.
  frames: u32,
  // The least log10 of power that a band may have.
  least: f32,
}

struct Tables {
  // The cosine and the sine of each multiple of 2 pi / POINTS.
  turns: array<vec2f, POINTS>,
  filters: array<array<f32, BANDS>, FREQUENCIES>,
}

var<uniform> window: Window;
// From half a frame before the first frame's centre.
var<storage, read> samples: array<f32>;
var<storage, read> tables: Tables;
var<storage, read_write> output: array<f32>;
// The highest log10 of power so far, less SILENCE. It is never negative, so its bits are in its order.
var<storage, read_write> peak: atomic<u32>;

const BAND_STRIDE = (BANDS + 3u) / 4u * 4u;
const LOG10_2 = 0.30102999566398120;

// The sum and the difference of each sample and its mirror image, whose cosines are equal and whose sines are opposite.
var<workgroup> folded: array<vec2f, FREQUENCIES>;
var<workgroup> turns: array<vec2f, POINTS>;
var<workgroup> powers: array<f32, FREQUENCIES>;
var<workgroup> framePeak: atomic<u32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let frame = group.x;
  for (var i = thread; i < POINTS; i += THREADS) {
    turns[i] = tables.turns[i];
  }
  for (var i = thread; i < FREQUENCIES; i += THREADS) {
    let mirrored = select(0.0, samples[frame * HOP + (POINTS - i) % POINTS], 2u * i < POINTS);
    // A periodic Hann window, which is zero at the first sample.
    folded[i] = (samples[frame * HOP + i] + vec2f(mirrored, -mirrored)) * (0.5 - 0.5 * tables.turns[i].x);
  }
  workgroupBarrier();
  for (var frequency = thread; frequency < FREQUENCIES; frequency += THREADS) {
    var sum = vec2f();
    for (var i = 1u; i < FREQUENCIES; i++) {
      sum += folded[i] * turns[i * frequency % POINTS];
    }
    powers[frequency] = dot(sum, sum);
  }
  workgroupBarrier();
  let isInside = frame < window.frames;
  for (var band = thread; band < BANDS; band += THREADS) {
    var power = 1e-30;
    for (var frequency = 0u; frequency < FREQUENCIES; frequency++) {
      power += powers[frequency] * tables.filters[frequency][band];
    }
    let level = max(LOG10_2 * log2(power), SILENCE);
    output[frame * BAND_STRIDE + band] = select(0.0, (max(level, window.least) + 4.0) / 4.0, isInside);
    atomicMax(&framePeak, bitcast<u32>(abs(level - SILENCE)));
  }
  workgroupBarrier();
  if thread == 0u && isInside {
    atomicMax(&peak, atomicLoad(&framePeak));
  }
}
