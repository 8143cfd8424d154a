/** An engine may compile programs in the background and grow its cache, so its first rounds are slow. */

const TOLERANCE = 0.05;
/** Two rounds also agree if both end before a program has compiled. */
const LEAST_MS = 1500;
const MOST_MS = 10_000;
const MOST_ROUNDS = 8;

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
