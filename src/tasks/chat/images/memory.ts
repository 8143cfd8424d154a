/** Whether the image encoder fits beside the text model. */
import { KEY_TILE } from "../../../../kernels/resources.ts";
import type { Vision } from "../../../../models/blocks/vision.ts";
import type { Compiled } from "../../../compiler/compile.ts";
import { mebibytes } from "../../../compiler/fit.ts";
import { ShaderLMError } from "../../../error.ts";
import { bytesAt, planCapacity } from "../../../generation/capacity.ts";
import type { Runner } from "../../../generation/runner.ts";

const refusal = (need: string) => new ShaderLMError("out-of-memory", `The image encoder needs ${need}.`);

/** An image whose tokens see each other is prefilled at once, and a chunk may start anywhere in a page. */
export const minChunkTokensOf = ({ seesWholeImages, maxTokens }: Vision, contextLength: number): number =>
  seesWholeImages ? Math.min(maxTokens + KEY_TILE - 1, contextLength) : 1;

export function checkSizes(vision: Vision, { text, encoder }: Record<"text" | "encoder", Compiled>): void {
  const { chunkTokens, contextLength, capabilities } = text.options;
  const { maxBindingBytes } = capabilities;
  const oversized = encoder.resources.find(({ bytes }) => bytes > maxBindingBytes);
  if (oversized)
    throw refusal(
      `a buffer of ${mebibytes(oversized.bytes)}, but this GPU binds ${mebibytes(maxBindingBytes)}`,
    );
  if (chunkTokens < minChunkTokensOf(vision, contextLength))
    throw refusal(
      `to prefill ${vision.maxTokens} tokens at once, but this much memory leaves chunks of ${chunkTokens}`,
    );
}

/** Takes the encoder's memory from what the KV cache may grow to. Returns a function that gives it back. */
export function makeRoom({ programs, memory }: Runner, bytes: number): () => void {
  const { compiled, capacity, rowPoolBytes, executor, limits = {} } = programs;
  const { maxMemoryBytes, reservedBytes = 0 } = limits;
  if (maxMemoryBytes === undefined || bytes <= reservedBytes) return () => {};
  // The decode programs were chosen at load, so all their rows count, grown or not.
  const held = new Map(memory.held).set("rows", capacity.get("rows") ?? 1);
  const textBytes = Math.max(bytesAt(compiled, held, rowPoolBytes), executor.device.bytes);
  if (textBytes + bytes > maxMemoryBytes) {
    const text = `the ${mebibytes(textBytes)} of the text model and its KV cache`;
    const remedy = "Load the model with vision: true, which leaves room for it";
    throw refusal(
      `${mebibytes(bytes)} beside ${text}, but maxMemoryBytes is ${mebibytes(maxMemoryBytes)}. ${remedy}`,
    );
  }
  memory.limitTo(planCapacity(compiled, { ...limits, reservedBytes: bytes }, rowPoolBytes, held));
  return () => memory.limitTo(capacity);
}
