import { expect, test } from "vitest";
import { speedometer } from "./speed.ts";

test("the speed waits for a fair span, and then follows the last seconds", () => {
  const speed = speedometer();
  expect([speed(0, 0), speed(100, 100), speed(1000, 1000)]).toEqual([undefined, undefined, 1000]);
  for (let second = 2; second < 10; second++) speed(990 + 10 * second, 1000 * second);
  expect(speed(1090, 10_000)).toBe(10);
});

test("a line slower than the window still has a speed", () => {
  const speed = speedometer();
  speed(0, 0);
  expect(speed(600, 60_000)).toBe(10);
});
