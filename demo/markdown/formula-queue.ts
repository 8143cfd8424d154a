/** Fetches the typesetter on first need, and spreads the formulas that wait for it over frames. */

import type * as Typesetter from "./typeset.ts";

interface Job {
  characters: number;
  run(typesetter: typeof Typesetter): void;
}

/** Counted in characters and not by the clock, since most of the work is the layout that follows. */
const MAX_CHARACTERS_PER_FRAME = 320;
const CHARACTERS_PER_FORMULA = 20;

const waiting: Job[] = [];
let typesetter: typeof Typesetter | undefined;
let isLoading = false;
let spent = 0;
/** A frame's budget starts at one formula and doubles, since the first formulas run cold code and load glyphs. */
let allowance = CHARACTERS_PER_FORMULA;

/** If this fails, formulas go on waiting as text, and the next call tries again. */
export async function loadTypesetter(): Promise<void> {
  if (typesetter || isLoading) return;
  isLoading = true;
  try {
    const module = await import("./typeset.ts");
    await module.loadFonts();
    await module.warmUp();
    typesetter = module;
    requestAnimationFrame(work);
  } catch (error) {
    console.warn("Formulas show as typed, since the typesetter could not be fetched.", error);
  } finally {
    isLoading = false;
  }
}

/** Runs at once if this frame has room, so that the source never shows. Returns a function that cancels it. */
export function enqueue(characters: number, run: Job["run"]): () => void {
  const job = { characters, run };
  waiting.push(job);
  work();
  return () => {
    const position = waiting.lastIndexOf(job);
    if (position >= 0) waiting.splice(position, 1);
  };
}

function work(): void {
  while (typesetter && spent < allowance) {
    // The newest first: the end of a chat is what is in view.
    const job = waiting.pop();
    if (!job) return;
    if (spent === 0) requestAnimationFrame(startFrame);
    spent += job.characters + CHARACTERS_PER_FORMULA;
    job.run(typesetter);
  }
}

function startFrame(): void {
  spent = 0;
  allowance = Math.min(allowance * 2, MAX_CHARACTERS_PER_FRAME);
  work();
}
