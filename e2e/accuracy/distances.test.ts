import { expect, test } from "vitest";
import { coarseDivergence, divergence, relativeError } from "./distances.ts";

const logsOf = (...weights) => Float32Array.from(weights, Math.log);

test("the distances give values worked out on paper", () => {
  expect(relativeError(Float32Array.of(3, 5), Float32Array.of(3, 4))).toBeCloseTo(1 / 5);

  const actual = logsOf(2, 5, 1);
  const whole = 0.5 * Math.log(0.5 / 0.25) + 0.25 * Math.log(0.25 / 0.625) + 0.25 * Math.log(0.25 / 0.125);
  expect(divergence(logsOf(2, 1, 1), actual)).toBeCloseTo(whole, 6);

  const likeliest = { tokens: Int32Array.of(0), logProbabilities: logsOf(0.5) };
  const coarse = 0.5 * Math.log(0.5 / 0.25) + 0.5 * Math.log(0.5 / 0.75);
  expect(coarseDivergence(likeliest, actual)).toBeCloseTo(coarse, 6);
});
