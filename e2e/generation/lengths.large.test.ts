import { test } from "vitest";
import { expectPrefillAsDecode } from "./testing/lengths.ts";

test("a prompt of any length from 1 to 300 gives what decode gives", () =>
  expectPrefillAsDecode(Array.from({ length: 300 }, (_, index) => index + 1)));
