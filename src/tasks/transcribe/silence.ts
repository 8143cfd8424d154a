/**
 * Over silence and a quiet room's hiss, Whisper writes "you" or "See you next time!", too confidently for its no-speech
 * rule to drop them. So a window goes to the model only if its level rises above its own background.
 */
import { clamp } from "../../../kernels/arithmetic.ts";

/** 50 ms. A click lies in two blocks at most, and a word in more. */
const BLOCK_SAMPLES = 800;
const MIN_LOUD_BLOCKS = 3;
/** The background is the level below which this share of the blocks lie, and speech is 6 dB above it. */
const BACKGROUND_SHARE = 0.1;
const RISE = 2;
/** A block below -66 dBFS never counts as loud. One above -40 dBFS always does, since loud noise may hide speech. */
const [QUIETEST, LOUDEST] = [5e-4, 1e-2];

export function isAudible(samples: Float32Array): boolean {
  const levels = Array.from({ length: Math.floor(samples.length / BLOCK_SAMPLES) }, (_, block) =>
    deviationOf(samples.subarray(block * BLOCK_SAMPLES, (block + 1) * BLOCK_SAMPLES)),
  );
  // Padding is no part of the background.
  const heard = levels.filter((level) => level > 0).sort((a, b) => a - b);
  const background = heard[Math.floor(BACKGROUND_SHARE * heard.length)] ?? 0;
  const threshold = clamp(RISE * background, QUIETEST, LOUDEST);
  return heard.filter((level) => level > threshold).length >= MIN_LOUD_BLOCKS;
}

/** The root mean square about the mean, which ignores a DC offset. */
function deviationOf(block: Float32Array): number {
  let [sum, squares] = [0, 0];
  for (let at = 0; at < block.length; at++) {
    const sample = block[at] as number;
    sum += sample;
    squares += sample * sample;
  }
  return Math.sqrt(Math.max(0, squares / block.length - (sum / block.length) ** 2));
}
