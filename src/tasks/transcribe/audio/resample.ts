/**
 * A polyphase resampler: each output sample is the dot product of the input around its instant with a
 * Kaiser-windowed sinc. Outputs that fall at the same fraction of an input sample, a phase, share their taps.
 * The taps are interpolated from one table, so a ratio with thousands of phases takes no more memory.
 */

/** The filter is laid out in samples of the lower rate. At 16 kHz it is flat to 7 kHz, and stops from 8 kHz. */
const HALF_WIDTH = 30;
const CUTOFF_CYCLES_PER_SAMPLE = 7400 / 16_000;
const KAISER_BETA = 7;
const TABLE_STEPS_PER_SAMPLE = 256;

export interface Resampler {
  /** The input samples that the outputs from `start` to `end` depend on. They reach beyond the audio's ends. */
  inputRange(start: number, end: number): [start: number, end: number];
  /** Fills `output`, whose first sample is `start`, from the samples of its `inputRange`. */
  resample(input: Float32Array, start: number, output: Float32Array): void;
}

/** Both rates are integers. */
export function createResampler(inputRate: number, outputRate: number): Resampler {
  const divisor = greatestCommonDivisor(inputRate, outputRate);
  const [phases, stride] = [outputRate / divisor, inputRate / divisor];
  const scale = Math.min(1, outputRate / inputRate);
  const reach = Math.ceil(HALF_WIDTH / scale);
  const table = windowedSinc();
  const taps = new Float64Array(2 * reach);
  const firstInput = (output: number) => Math.floor((output * stride) / phases) - reach + 1;

  return {
    inputRange: (start, end) => [firstInput(start), firstInput(end - 1) + taps.length],
    resample(input, start, output) {
      // Widening each sample once is faster than widening it for every tap.
      const wide = new Float64Array(input);
      for (let at = 0; at < Math.min(phases, output.length); at++) {
        const fraction = (((start + at) * stride) % phases) / phases;
        fillTaps(taps, table, reach - 1 + fraction, scale);
        convolve(
          wide.subarray(firstInput(start + at) - firstInput(start)),
          stride,
          taps,
          output.subarray(at),
          phases,
        );
      }
    },
  };
}

function fillTaps(taps: Float64Array, table: Float64Array, centre: number, scale: number): void {
  for (let tap = 0; tap < taps.length; tap++) {
    const position = Math.abs(tap - centre) * scale * TABLE_STEPS_PER_SAMPLE;
    const step = Math.floor(position);
    const below = table[step] as number;
    taps[tap] = scale * (below + (position - step) * ((table[step + 1] as number) - below));
  }
}

/**
 * Computes the outputs of one phase, eight at a time so that their additions overlap. Every sum runs in the same
 * order, so a sample does not depend on its place in the range. `| 0` spares the indices a check for overflow.
 */
function convolve(
  input: Float64Array,
  inputStride: number,
  taps: Float64Array,
  output: Float32Array,
  outputStride: number,
): void {
  const last = Math.ceil(output.length / outputStride) - 1;
  // Past the end, the last output is computed again.
  const startOf = (index: number) => (Math.min(index, last) * inputStride) | 0;
  for (let first = 0; first <= last; first += 8) {
    const start0 = startOf(first);
    const start1 = startOf(first + 1);
    const start2 = startOf(first + 2);
    const start3 = startOf(first + 3);
    const start4 = startOf(first + 4);
    const start5 = startOf(first + 5);
    const start6 = startOf(first + 6);
    const start7 = startOf(first + 7);
    let sum0 = 0;
    let sum1 = 0;
    let sum2 = 0;
    let sum3 = 0;
    let sum4 = 0;
    let sum5 = 0;
    let sum6 = 0;
    let sum7 = 0;
    for (let tap = 0; tap < taps.length; tap++) {
      const weight = taps[tap] as number;
      sum0 += weight * (input[(start0 + tap) | 0] as number);
      sum1 += weight * (input[(start1 + tap) | 0] as number);
      sum2 += weight * (input[(start2 + tap) | 0] as number);
      sum3 += weight * (input[(start3 + tap) | 0] as number);
      sum4 += weight * (input[(start4 + tap) | 0] as number);
      sum5 += weight * (input[(start5 + tap) | 0] as number);
      sum6 += weight * (input[(start6 + tap) | 0] as number);
      sum7 += weight * (input[(start7 + tap) | 0] as number);
    }
    output[Math.min(first, last) * outputStride] = sum0;
    output[Math.min(first + 1, last) * outputStride] = sum1;
    output[Math.min(first + 2, last) * outputStride] = sum2;
    output[Math.min(first + 3, last) * outputStride] = sum3;
    output[Math.min(first + 4, last) * outputStride] = sum4;
    output[Math.min(first + 5, last) * outputStride] = sum5;
    output[Math.min(first + 6, last) * outputStride] = sum6;
    output[Math.min(first + 7, last) * outputStride] = sum7;
  }
}

/** The filter from its centre outwards, and then zeros, since the taps may reach a sample further. */
function windowedSinc(): Float64Array {
  const table = new Float64Array((HALF_WIDTH + 2) * TABLE_STEPS_PER_SAMPLE);
  const peak = besselI0(KAISER_BETA);
  table[0] = 2 * CUTOFF_CYCLES_PER_SAMPLE;
  for (let step = 1; step < HALF_WIDTH * TABLE_STEPS_PER_SAMPLE; step++) {
    const time = step / TABLE_STEPS_PER_SAMPLE;
    const window = besselI0(KAISER_BETA * Math.sqrt(1 - (time / HALF_WIDTH) ** 2)) / peak;
    table[step] = (window * Math.sin(2 * Math.PI * CUTOFF_CYCLES_PER_SAMPLE * time)) / (Math.PI * time);
  }
  return table;
}

function besselI0(x: number): number {
  let sum = 1;
  for (let k = 1, term = 1; term > 1e-12; k++) {
    term *= (x * x) / (4 * k * k);
    sum += term;
  }
  return sum;
}

const greatestCommonDivisor = (a: number, b: number): number =>
  b === 0 ? a : greatestCommonDivisor(b, a % b);
