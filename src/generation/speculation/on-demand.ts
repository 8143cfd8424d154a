/** Most chats never speculate, so the code for it is fetched only once a reply may gain from it. */
import { hasCode } from "../../error.ts";
import type { RequestJob } from "../request.ts";
import type { Run } from "../scheduler.ts";
import type { Speculator, SpeculatorParts } from "./speculator.ts";

/** A reply may gain if it has a prediction, or if this many tokens at its end occur earlier too. */
const REPEATED_TOKENS = 6;

export class Speculation {
  /** Set once it is ready. No reply waits for that. */
  speculator: Speculator | undefined;
  readonly #parts: SpeculatorParts;
  #loading: Promise<void> | undefined;

  constructor(parts: SpeculatorParts) {
    this.#parts = parts;
  }

  /** Never rejects. If it fails, replies stay plain. */
  load(): Promise<void> {
    this.#loading ??= import("./speculator.ts")
      .then(async ({ createSpeculator }) => {
        this.speculator = await createSpeculator(this.#parts);
      })
      .catch((error) => {
        if (!hasCode(error, "device-lost") && !hasCode(error, "disposed"))
          console.warn(`shaderlm: speculation is off. ${error}`);
      });
    return this.#loading;
  }
}

export function mayGain({ ids, sequence }: Run<RequestJob>): boolean {
  const { generation, prompt } = sequence.job;
  if (!generation || generation.constraint) return false;
  if (generation.prediction?.length) return true;
  const start = ids.length - REPEATED_TOKENS;
  const tail = ids.slice(start);
  const repeatsAt = (first: number) =>
    first < start && tail.every((token, index) => token === ids[first + index]);
  return start >= prompt.length && ids.some((token, first) => token === tail[0] && repeatsAt(first));
}
