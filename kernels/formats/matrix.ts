/** Gives each weight matrix its format, and splits one that a single binding cannot hold. */
import { ShaderLMError } from "../../src/error.ts";
import type { Shader } from "../../src/gpu/compose.ts";
import type { StoredType, Weight } from "../../src/graph/weight.ts";
import { ceilDivide, type Target } from "../launch.ts";
import { quadsOf } from "../resources.ts";
import halves from "../shared/halves.wgsl?raw";
import { bf16 } from "./bf16.ts";
import { f16 } from "./f16.ts";
import { f32 } from "./f32.ts";
import { BLOCK_INPUTS, type Format, GROUP_INPUTS } from "./format.ts";
import layout from "./layout.wgsl?raw";
import { q4 } from "./q4.ts";
import { q8 } from "./q8.ts";

export type Quantization = "none" | "q8" | "q4";

export const STORED_FORMATS: Record<StoredType, Format> = { F32: f32, F16: f16, BF16: bf16 };

/** One buffer of a matrix: some whole experts of a stack, or some quads of a plain matrix. */
export interface MatrixPart {
  readonly name: string;
  readonly weight: Weight;
  readonly format: Format;
  readonly firstExpert: number;
  readonly experts: number;
  readonly firstQuad: number;
  /** Of each expert. */
  readonly quads: number;
  readonly bytes: number;
}

/** A matrix whose rows are not whole groups stays as stored, as in MLX. */
export function formatOf(weight: Weight, quantization: Quantization): Format {
  if (quantization !== "none" && !weight.exact && weight.columns % GROUP_INPUTS === 0) {
    return { q4, q8 }[quantization];
  }
  const type = weight.pieces[0]?.type ?? "F32";
  return weight.pieces.every((piece) => piece.type === type) ? STORED_FORMATS[type] : f32;
}

export function wordsPerQuad(columns: number, { words, levels }: Format): number {
  return (columns / BLOCK_INPUTS) * words + (levels ? columns / GROUP_INPUTS : 0);
}

export function partsOf(weight: Weight, { quantization, capabilities }: Target): MatrixPart[] {
  const format = formatOf(weight, quantization);
  const quadBytes = 16 * wordsPerQuad(weight.columns, format);
  const allQuads = quadsOf(weight.rows);
  const stacked = weight.experts > 1;
  const [units, unitBytes] = stacked ? [weight.experts, allQuads * quadBytes] : [allQuads, quadBytes];
  const unitsPerPart = Math.floor(capabilities.maxBindingBytes / unitBytes);
  if (unitsPerPart === 0) {
    throw new ShaderLMError(
      "out-of-memory",
      `"${weight.name}" needs buffers of ${unitBytes} bytes; this GPU binds ${capabilities.maxBindingBytes}.`,
    );
  }
  return Array.from({ length: ceilDivide(units, unitsPerPart) }, (_, index) => {
    const first = index * unitsPerPart;
    const count = Math.min(unitsPerPart, units - first);
    const range = stacked
      ? { firstExpert: first, experts: count, firstQuad: 0, quads: allQuads }
      : { firstExpert: 0, experts: 1, firstQuad: first, quads: count };
    const name = count === units ? weight.name : `${weight.name}#${index}`;
    return { name, weight, format, ...range, bytes: count * unitBytes };
  });
}

/** The WGSL of a format, for rows of this length. */
export function formatShader(format: Format, columns: number): Shader {
  return {
    fragments: [halves, layout, ...format.fragments],
    constants: {
      WORDS: format.words,
      LEVELS: format.levels ?? 0,
      BLOCKS: columns / BLOCK_INPUTS,
      QUAD_WORDS: wordsPerQuad(columns, format),
    },
  };
}

/** The WGSL through which any kernel reads this part. */
export function matrixShader({ weight, format, firstExpert, experts, firstQuad, quads }: MatrixPart): Shader {
  const range = { FIRST_EXPERT: firstExpert, EXPERTS: experts, FIRST_QUAD: firstQuad, QUADS: quads };
  const { fragments, constants } = formatShader(format, weight.columns);
  return { fragments, constants: { ...constants, ...range } };
}
