/** Whether the image encoder fits beside the text model. */
import { KEY_TILE } from "../../../../kernels/resources.ts";
import type { Vision } from "../../../../models/blocks/vision.ts";
import { bytesOf, type Compiled } from "../../../compiler/compile.ts";
import { mebibytes } from "../../../compiler/fit.ts";
import { ShaderLMError } from "../../../error.ts";
import type { Runner } from "../../../generation/runner.ts";

const refusal = (need: string) => new ShaderLMError("out-of-memory", `The image encoder needs ${need}.`);

export function checkSizes(vision: Vision, { text, encoder }: Record<"text" | "encoder", Compiled>): void {
  const { chunkTokens, contextLength, capabilities } = text.options;
  const { maxBindingBytes } = capabilities;
  const oversized = encoder.resources.find(({ bytes }) => bytes > maxBindingBytes);
  if (oversized)
    throw refusal(
      `a buffer of ${mebibytes(oversized.bytes)}, but this GPU binds ${mebibytes(maxBindingBytes)}`,
    );
  // A chunk may start anywhere in a page.
  if (vision.seesWholeImages && chunkTokens < Math.min(vision.maxTokens + KEY_TILE - 1, contextLength))
    throw refusal(
      `to prefill ${vision.maxTokens} tokens at once, but this much memory leaves chunks of ${chunkTokens}`,
    );
}

/** Takes the encoder's memory from what the KV cache may grow to. Returns a function that gives it back. */
export function makeRoom({ programs, memory }: Runner, bytes: number): () => void {
  const { maxMemoryBytes } = programs.limits ?? {};
  if (maxMemoryBytes === undefined) return () => {};
  const textBytes = Math.max(bytesOf(programs.compiled), programs.executor.device.bytes);
  if (textBytes + bytes > maxMemoryBytes) {
    const held = `the ${mebibytes(textBytes)} of the text model and its KV cache`;
    const remedy = "Load the model with vision: true, which leaves room for it";
    throw refusal(
      `${mebibytes(bytes)} beside ${held}, but maxMemoryBytes is ${mebibytes(maxMemoryBytes)}. ${remedy}`,
    );
  }
  memory.limitTo(programs.capacityWithin(maxMemoryBytes - bytes));
  return () => memory.limitTo(programs.capacity);
}
