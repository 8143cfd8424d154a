/**
 * Limits the time and the memory of a template, which is a program from a stranger's repository.
 *
 * Both are counted in steps, so that a template passes or fails alike on every machine. A step is about one
 * operation, one item of a list or 16 characters. Whatever can outgrow its operands calls `reserve` before it
 * builds anything. A step that may allocate counts against a second, lower limit too.
 */

interface Budget {
  steps: number;
  /** Those of `steps` that may leave something in memory. */
  memorySteps: number;
  /** Of any one string or list. */
  length: number;
}

const CHARACTERS_PER_STEP = 16;
const SHORT_LENGTH = 256;
/** About where Python overflows its stack. */
const MAX_DEPTH = 200;
const UNLIMITED: Budget = { steps: Infinity, memorySteps: Infinity, length: Infinity };

// Rendering is synchronous, so one meter serves every builtin without being passed to each.
let budget = UNLIMITED;
let spentSteps = 0;
let spentMemorySteps = 0;
let depth = 0;
const joinsByLength = new Map<number, number>();

export function withBudget<Result>(limits: Budget, work: () => Result): Result {
  budget = limits;
  spentSteps = spentMemorySteps = depth = 0;
  try {
    return work();
  } finally {
    budget = UNLIMITED;
    joinsByLength.clear();
  }
}

/** The template ran out of steps. Truncation catches this, since a shorter conversation may still render. */
export class OutOfSteps extends Error {}

export function spend(steps: number): void {
  spentMemorySteps += steps;
  if (spentMemorySteps > budget.memorySteps)
    throw new OutOfSteps(`it took more than ${budget.memorySteps} steps that allocate`);
  spendTime(steps);
}

/** Pays for work that leaves nothing in memory: running a loop, looking up, comparing. */
export function spendTime(steps: number): void {
  spentSteps += steps;
  if (spentSteps > budget.steps) throw new OutOfSteps(`it took more than ${budget.steps} steps`);
}

/** Runs the body of a macro. */
export function nested(work: () => string): string {
  if (++depth > MAX_DEPTH) throw new Error(`its macros are more than ${MAX_DEPTH} calls deep`);
  const text = work();
  depth--;
  return text;
}

/** Pays for one pass of native code over a string. */
export function scan(length: number): void {
  spend(length / CHARACTERS_PER_STEP);
}

export function checkLength(length: number): void {
  if (length > budget.length) throw new Error(`it made more than ${budget.length} characters or items`);
}

/** Pays for a string that is about to be built. */
export function reserve(length: number): void {
  checkLength(length);
  scan(length);
}

/**
 * Pays for joining two strings. An engine copies them only when the result is read, so the reader pays for that, and
 * a template may grow its output piece by piece.
 */
export function reserveJoined(length: number): void {
  checkLength(length);
  spend(2);
  if (length > SHORT_LENGTH && budget !== UNLIMITED)
    joinsByLength.set(length, (joinsByLength.get(length) ?? 0) + 1);
}

/** Pays for finding that a string equals one that was read before. That is quick, unless it has yet to be copied. */
export function rescan(length: number): void {
  const joins = joinsByLength.get(length);
  if (joins) joinsByLength.set(length, joins - 1);
  scan(joins ? length : length / 64);
}

/** Pays for a list that is about to be built. */
export function reserveItems(count: number): void {
  checkLength(count);
  spend(count);
}
