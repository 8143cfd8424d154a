/**
 * The checksum of a piece in the cache. Every cached load computes it over all the weights, and SHA-256 would
 * double that load's time. It guards against damage, not against forgery. Each step is a bijection of the state, so a
 * change within one word always shows, and a zeroed or scrambled run is missed at most about once in 2³² times.
 */
import type { Bytes } from "../source.ts";

const MULTIPLIER = 0x2545f491;
const BLOCK_BYTES = 32;

/** Sixteen hexadecimal digits. They are part of the cache's format. */
export function checksumOf(bytes: Bytes): string {
  const bodyBytes = bytes.length - (bytes.length % BLOCK_BYTES);
  const aligned = bytes.byteOffset % 4 === 0 ? bytes : bytes.slice();
  const tail = new Uint8Array(BLOCK_BYTES);
  tail.set(bytes.subarray(bodyBytes));
  const body = absorb([1, 2, 3, 4], new Int32Array(aligned.buffer, aligned.byteOffset, bodyBytes / 4));
  const [a, b, c, d] = absorb(body, new Int32Array(tail.buffer));
  return [mix(a, c, 0), mix(b, d, 0)].map((half) => (half >>> 0).toString(16).padStart(8, "0")).join("");
}

type Lanes = [number, number, number, number];

const mix = (lane: number, first: number, second: number) =>
  (Math.imul(((lane << 13) | (lane >>> 19)) ^ first, MULTIPLIER) + second) | 0;

/** The loop is memory-bound, and a CPU prefetches several streams at once, so each lane reads its own quarter. */
function absorb(lanes: Lanes, words: Int32Array): Lanes {
  // The `| 0` keeps the lanes in integer registers.
  let [a, b, c, d] = [lanes[0] | 0, lanes[1] | 0, lanes[2] | 0, lanes[3] | 0];
  const quarter = words.length >> 2;
  const step = (lane: number, at: number) => mix(lane, words[at] as number, words[at + 1] as number);
  for (let at = 0; at < quarter; at += 2) {
    a = step(a, at);
    b = step(b, at + quarter);
    c = step(c, at + 2 * quarter);
    d = step(d, at + 3 * quarter);
  }
  return [a, b, c, d];
}
