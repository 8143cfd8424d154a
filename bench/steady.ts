/** An engine may compile programs in the background and grow its cache, so its first rounds are slow. */

const TOLERANCE = 0.05;
/** The least warm-up: two slow rounds would also agree if both ended before a program had compiled. */
const LEAST_MS = 1500;
const MOST_MS = 10_000;
const MOST_ROUNDS = 8;
/** The runs in one round of warming up, unless they take over a second. */
const ROUND_RUNS = 5;

/** Repeats `round`, which gives its time, until two in a row agree or the bounds are reached. */
export async function repeatUntilSteady(round: () => Promise<number>): Promise<void> {
  let [lastMs, spentMs] = [0, 0];
  for (let count = 0; count < MOST_ROUNDS && spentMs < MOST_MS; count++) {
    const elapsedMs = await round();
    spentMs += elapsedMs;
    if (spentMs >= LEAST_MS && Math.abs(elapsedMs - lastMs) <= TOLERANCE * lastMs) return;
    lastMs = elapsedMs;
  }
}

/** Warms `run` up, and returns the results of `count` more. No pause comes between, which keeps the GPU's clock up. */
export async function sampleWhenSteady<Sample>(count: number, run: () => Promise<Sample>): Promise<Sample[]> {
  // The first run compiles shaders.
  await run();
  await repeatUntilSteady(async () => {
    const startMs = performance.now();
    for (let done = 0; done < ROUND_RUNS && performance.now() - startMs < 1000; done++) await run();
    return performance.now() - startMs;
  });
  const samples: Sample[] = [];
  while (samples.length < count) samples.push(await run());
  return samples;
}
