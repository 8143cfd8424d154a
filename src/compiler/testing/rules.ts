import { vi } from "vitest";
import * as fusion from "../fuse.ts";

/** Calls `compile`, which must be synchronous, with only these fusion rules. */
export function withRules(rules, compile) {
  const { fuse } = fusion;
  const spy = vi.spyOn(fusion, "fuse").mockImplementation((operations, kept, all) =>
    fuse(
      operations,
      kept,
      all.filter((rule) => rules.includes(rule)),
    ),
  );
  try {
    return compile();
  } finally {
    spy.mockRestore();
  }
}
