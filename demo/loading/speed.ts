/** The speed of a download over its last few seconds. */

const WINDOW_MS = 5000;
/** Bytes arrive in bursts, so a shorter span would say nothing. */
const SHORTEST_MS = 500;

/** Returns a function that takes the bytes so far and the time, and gives bytes a second once it can. */
export function speedometer(): (bytes: number, nowMs: number) => number | undefined {
  const samples: { bytes: number; ms: number }[] = [];
  return (bytes, nowMs) => {
    // One sample from before the window stays, for a connection so slow that there is none inside it.
    while (samples[1] && samples[1].ms <= nowMs - WINDOW_MS) samples.shift();
    const [oldest] = samples;
    samples.push({ bytes, ms: nowMs });
    if (!oldest || nowMs - oldest.ms < SHORTEST_MS) return undefined;
    return ((bytes - oldest.bytes) / (nowMs - oldest.ms)) * 1000;
  };
}
