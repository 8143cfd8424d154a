/** Chooses the weight format and the prefill chunk that suit a model to a device and a memory budget. */

import { roundUp } from "../../kernels/arithmetic.ts";
import { KEY_TILE } from "../../kernels/resources.ts";
import type { Quantization } from "../../kernels/target.ts";
import { ShaderLMError } from "../error.ts";
import { isQuantized } from "../graph/storage.ts";
import { bytesOf, type Compiled, type CompileOptions, compile, type Graphs, type Stage } from "./compile.ts";

const MIB = 2 ** 20;
export const mebibytes = (bytes: number) => `${(bytes / MIB).toFixed(1)} MiB`;

/** Four bits hurt small models most, so "auto" gives eight to those whose weights then fit in this. */
const MAX_AUTO_Q8_BYTES = 2048 * MIB;
/** Larger models get four bits, with eight in the output head unless that grows the weights by more than this factor. */
const MAX_MIXED_GROWTH = 1.1;

/** A longer chunk is faster, but its activations may take only this share of the weights and the KV cache. */
const ACTIVATION_SHARE = 0.13;
const ACTIVATION_FLOOR_BYTES = 48 * MIB;

const QUANTIZATIONS: readonly Quantization[] = ["none", "q8", "q4"];
const MIN_ADVISED_CONTEXT = 256;

export interface FitOptions extends Pick<CompileOptions, "capabilities" | "kvQuantization"> {
  readonly quantization?: Quantization | "auto";
  readonly maxMemoryBytes?: number;
}

export function compileToFit<Name extends string>(graphs: Graphs<Name>, options: FitOptions): Compiled<Name> {
  const { capabilities, kvQuantization, quantization = "auto", maxMemoryBytes = Infinity } = options;
  const { contextLength, maxUnquantizedBytes, minChunkTokens = 1 } = graphs;
  const shortestChunk = roundUp(minChunkTokens, KEY_TILE);
  const compileWith = (
    choice: Choice,
    chunkTokens = Math.min(shortestChunk, roundUp(choice.contextLength, KEY_TILE)),
  ) => compile(graphs, { capabilities, kvQuantization, ...choice, chunkTokens });
  const oversized = ({ resources }: Compiled) =>
    resources.find(({ bytes }) => bytes > capabilities.maxBindingBytes);
  const allBytes = (compiled: Compiled) => bytesOf(compiled) + (graphs.reservedBytes?.(compiled) ?? 0);
  const fits = (compiled: Compiled) => !oversized(compiled) && allBytes(compiled) <= maxMemoryBytes;
  const isLean = (compiled: Compiled) =>
    bytesOf(compiled, "activation") <=
    Math.max(ACTIVATION_FLOOR_BYTES, ACTIVATION_SHARE * bytesOf(compiled, "matrix", "cache"));

  const withLongestChunk = (quantization: Quantization) => {
    let longer: Compiled<Name> | undefined;
    for (
      let tokens = graphs.maxChunkTokens;
      ;
      tokens = Math.max(shortestChunk, roundUp(tokens / 2, KEY_TILE))
    ) {
      const compiled = compileWith({ quantization, contextLength }, tokens);
      // A packed stage needs room for a whole sequence, so below some length a shorter chunk saves nothing.
      if (longer && fits(longer) && bytesOf(compiled, "activation") >= bytesOf(longer, "activation"))
        return longer;
      if (tokens <= shortestChunk || (fits(compiled) && isLean(compiled))) return compiled;
      longer = compiled;
    }
  };

  const withBestFormat = () => {
    const stored = maxUnquantizedBytes && withLongestChunk("none");
    if (stored && fits(stored) && bytesOf(stored, "matrix") <= maxUnquantizedBytes) return stored;
    const eight = withLongestChunk("q8");
    if (fits(eight) && (bytesOf(eight, "matrix") <= MAX_AUTO_Q8_BYTES || comesQuantized(eight))) return eight;
    const [mixed, four] = [withLongestChunk("q4+"), withLongestChunk("q4")];
    return fits(mixed) && bytesOf(mixed, "matrix") <= MAX_MIXED_GROWTH * bytesOf(four, "matrix")
      ? mixed
      : four;
  };

  const compiled = quantization === "auto" ? withBestFormat() : withLongestChunk(quantization);
  if (fits(compiled)) return compiled;

  const buffer = oversized(compiled);
  const need = buffer
    ? `one ${buffer.kind} buffer of ${mebibytes(buffer.bytes)}, but this GPU binds ${mebibytes(capabilities.maxBindingBytes)}`
    : `${mebibytes(allBytes(compiled))} of GPU memory, but maxMemoryBytes is ${mebibytes(maxMemoryBytes)}`;
  // A graph of fixed shapes has no option to change.
  if (Object.values<Stage>(graphs.stages).every(({ tokens }) => tokens))
    throw new ShaderLMError("out-of-memory", `The graph needs ${need}.`);
  const refused = { quantization: compiled.options.quantization, contextLength };
  const advice = whatFits(refused, (choice) => fits(compileWith(choice)));
  throw new ShaderLMError(
    "out-of-memory",
    `With a contextLength of ${contextLength} the model needs ${need}. ${advice}`,
  );
}

/** Under "q8", pre-quantised matrices keep their codes, and those that the checkpoint left unquantised lose little. */
function comesQuantized({ resources }: Compiled): boolean {
  return resources.some(
    (resource) =>
      resource.kind === "matrix" && resource.part.weight.pieces.some(({ storage }) => isQuantized(storage)),
  );
}

type Choice = Pick<CompileOptions, "quantization" | "contextLength">;

/** Names the smallest change of options that fits: fewer bits, a shorter context, or else both. */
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
