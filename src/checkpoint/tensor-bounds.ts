import type { Checkpoint } from "./types.ts";

/** Finds a tensor that passes the file's end or overlaps another. The result continues a sentence about the file. */
export function findBoundsProblem(tensors: Checkpoint, fileBytes: number): string | undefined {
  let previous = { name: "", end: 0 };
  for (const [name, { start, end }] of [...tensors].sort(([, a], [, b]) => a.start - b.start)) {
    if (end > fileBytes) return `is cut short: it has ${fileBytes} bytes, but ${name} ends at byte ${end}`;
    if (start === end) continue;
    if (start < previous.end) return `has tensors that overlap: ${previous.name} and ${name}`;
    previous = { name, end };
  }
  return undefined;
}
