import { ShaderLMError } from "../../../../error.ts";

/** What is wrong with an image: a sentence that lacks its subject, the image's name. */
export class BadImage extends Error {}

/** Runs `work`, and puts the image's name before what it finds wrong. */
export async function naming<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof BadImage)) throw error;
    throw new ShaderLMError("invalid-request", `${name} ${error.message}`, { cause: error.cause });
  }
}
