import { expect, test } from "vitest";
import { samplesOf } from "../../../e2e/speech/testing/tiny.ts";
import { noise } from "../../../kernels/testing/random.ts";
import { isAudible } from "./silence.ts";

const SPEECH = samplesOf("0880");
const hiss = (size) => (index) => size * noise(1, index);

/** Three seconds of sound in a window of thirty. */
const windowOf = (sampleAt) =>
  new Float32Array(480_240).map((_, index) => (index < SPEECH.length ? sampleAt(index) : 0));

test.for([
  ["digital silence", () => 0, false],
  ["an offset with dither", (index) => 0.1 + hiss(1e-4)(index), false],
  ["a quiet room", hiss(0.003), false],
  ["mains hum", (index) => 0.01 * Math.sin((index * Math.PI) / 160) + hiss(0.001)(index), false],
  ["a click in a quiet room", (index) => (Math.abs(index - 8000) < 50 ? 0.9 : hiss(0.003)(index)), false],
  ["loud noise, which the model judges", hiss(0.05), true],
  ["speech", (index) => SPEECH[index], true],
  ["speech that is 30 dB quieter", (index) => SPEECH[index] / 32, true],
  ["the same in a room", (index) => SPEECH[index] / 32 + hiss(0.001)(index), true],
  ["a quarter of a second of it", (index) => (Math.abs(index - 26_000) < 2000 ? SPEECH[index] : 0), true],
])("%s", ([, sampleAt, expected]) => expect(isAudible(windowOf(sampleAt))).toBe(expected));
