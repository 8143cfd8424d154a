/** Chooses the weight format and the prefill chunk that suit a model to a device and a memory budget. */

import { roundUp } from "../../kernels/arithmetic.ts";
import { KEY_TILE } from "../../kernels/resources.ts";
import type { Quantization } from "../../kernels/target.ts";
import { ShaderLMError } from "../error.ts";
import type { Operation, Tensor } from "../graph/operations.ts";
import { bytesOf, type Compiled, type CompiledBase, type CompileOptions, compile } from "./compile.ts";

const MIB = 2 ** 20;

/** One submission runs, one waits behind it, and one is on its way back. Each has a buffer to be read through. */
export const SUBMISSIONS_IN_FLIGHT = 3;
/** Copies of the recurrent state, which requests can rewind to. */
export const SNAPSHOTS = 3;

/** Four bits hurt small models most, so "auto" gives eight to those whose weights then fit in this. */
const MAX_AUTO_Q8_BYTES = 2048 * MIB;
/** Larger models keep eight bits in the output head, unless that grows the weights by more than this. */
const MAX_MIXED_GROWTH = 1.1;

/** A longer chunk is faster, but its activations may take only this share of the weights and the cache. */
const ACTIVATION_SHARE = 0.13;
const ACTIVATION_FLOOR_BYTES = 48 * MIB;
const MAX_CHUNK_TOKENS = 2048;

const QUANTIZATIONS: readonly Quantization[] = ["none", "q8", "q4"];
const MIN_ADVISED_CONTEXT = 256;

export interface FitOptions extends Omit<CompileOptions, "quantization" | "chunkTokens"> {
  readonly quantization: Quantization | "auto";
  readonly maxMemoryBytes?: number;
  readonly maxChunkTokens?: number;
}

export function compileToFit(
  operations: readonly Operation[],
  logits: Tensor,
  options: FitOptions,
): Compiled {
  return fitToDevice((choice) => compile(operations, logits, choice), options);
}

export function fitToDevice<Code extends CompiledBase>(
  compileWith: (options: CompileOptions) => Code,
  options: FitOptions,
): Code {
  const {
    contextLength,
    capabilities,
    maxMemoryBytes = Infinity,
    maxChunkTokens = MAX_CHUNK_TOKENS,
  } = options;
  const oversized = ({ resources }: Code) =>
    resources.find(({ bytes }) => bytes > capabilities.maxBindingBytes);
  const fits = (compiled: Code) => !oversized(compiled) && memoryOf(compiled) <= maxMemoryBytes;
  const lean = (compiled: Code) =>
    bytesOf(compiled, "activation") <=
    Math.max(ACTIVATION_FLOOR_BYTES, ACTIVATION_SHARE * bytesOf(compiled, "matrix", "cache"));

  const withLongestChunk = (quantization: Quantization): Code => {
    // A packed run holds many sequences.
    let chunkTokens = Math.min(maxChunkTokens, options.packed ? Infinity : roundUp(contextLength, KEY_TILE));
    for (;;) {
      const compiled = compileWith({ ...options, quantization, chunkTokens });
      if (chunkTokens <= KEY_TILE || (fits(compiled) && lean(compiled))) return compiled;
      chunkTokens = roundUp(chunkTokens / 2, KEY_TILE);
    }
  };

  const withBestFormat = (): Code => {
    const eight = withLongestChunk("q8");
    if (fits(eight) && (bytesOf(eight, "matrix") <= MAX_AUTO_Q8_BYTES || comesQuantized(eight))) return eight;
    const [mixed, four] = [withLongestChunk("q4+"), withLongestChunk("q4")];
    return fits(mixed) && bytesOf(mixed, "matrix") <= MAX_MIXED_GROWTH * bytesOf(four, "matrix")
      ? mixed
      : four;
  };

  const compiled =
    options.quantization === "auto" ? withBestFormat() : withLongestChunk(options.quantization);
  if (fits(compiled)) return compiled;

  const mebibytes = (bytes: number) => `${(bytes / MIB).toFixed(1)} MiB`;
  const buffer = oversized(compiled);
  const need = buffer
    ? `one ${buffer.kind} buffer of ${mebibytes(buffer.bytes)}, but this GPU binds ${mebibytes(capabilities.maxBindingBytes)}`
    : `${mebibytes(memoryOf(compiled))} of GPU memory, but maxMemoryBytes is ${mebibytes(maxMemoryBytes)}`;
  const { quantization } = compiled.target;
  const advice = whatFits({ quantization, contextLength }, (choice) =>
    fits(compileWith({ ...options, ...choice, chunkTokens: KEY_TILE })),
  );
  throw new ShaderLMError(
    "out-of-memory",
    `With a contextLength of ${contextLength} the model needs ${need}. ${advice}`,
  );
}

/** Under "q8", packed matrices stay as they are, and those that the checkpoint left whole lose little. */
function comesQuantized({ resources }: CompiledBase): boolean {
  return resources.some(
    (resource) =>
      resource.kind === "matrix" && resource.part.weight.pieces.some(({ storage }) => storage?.scales),
  );
}

type Choice = Pick<CompileOptions, "quantization" | "contextLength">;

/** Names the least change of options that fits: fewer bits, a shorter context, or else both. */
function whatFits(refused: Choice, fits: (choice: Choice) => boolean): string {
  const coarser = QUANTIZATIONS.slice(QUANTIZATIONS.indexOf(refused.quantization) + 1);
  const shorter: number[] = [];
  for (let length = MIN_ADVISED_CONTEXT; length < refused.contextLength; length *= 2) shorter.unshift(length);
  const shorten = (quantization: Quantization) =>
    shorter.find((contextLength) => fits({ quantization, contextLength }));

  const format = coarser.find((quantization) => fits({ ...refused, quantization }));
  const length = shorten(refused.quantization);
  const changes = [format && `quantization "${format}"`, length && `a contextLength of ${length}`];
  if (format || length) return `It would fit with ${changes.filter(Boolean).join(", or with ")}.`;
  const shortest = coarser.length > 0 && shorten("q4");
  return shortest
    ? `It would fit with quantization "q4" and a contextLength of ${shortest}.`
    : "No option makes it fit: choose a smaller model.";
}

/** A packed program keeps nothing to rewind to. */
export const snapshotsOf = ({ target }: CompiledBase): number => (target.packed ? 0 : SNAPSHOTS);

/** With a full context: the programs' buffers, the snapshots, and those that results are read through. */
export function memoryOf(compiled: CompiledBase): number {
  const { results, streamed } = compiled;
  const streamedBytes = SUBMISSIONS_IN_FLIGHT * (streamed?.bytes ?? 0);
  const readbacks = results.reduce((sum, { bytes }) => sum + bytes, streamedBytes);
  return bytesOf(compiled) + snapshotsOf(compiled) * bytesOf(compiled, "recurrent") + readbacks;
}
