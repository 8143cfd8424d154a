import { ShaderLMError } from "../error.ts";
import type { Activation, Formula, Norm, Operation, Rope, Tensor } from "./operations.ts";
import type { Weight } from "./weight.ts";

/** Kernels read eight inputs at a time, and the eight partners that RoPE turns them with. */
const INPUT_MULTIPLE = 8;
const HEAD_MULTIPLE = 16;
const MAX_HEAD_SIZE = 256;
const MAX_EXPERTS = 1024;

export interface AttentionOptions {
  query: Tensor;
  key: Tensor;
  value: Tensor;
  headSize: number;
  /** Multiplies the scores. The default is `headSize ** -0.5`. */
  scale?: number;
  window?: number;
  softCap?: number;
}

type Description<Each = Operation> = Each extends Operation ? Omit<Each, "output"> : never;

/** Records what a model computes for a token. It knows nothing of prefill, formats or kernels. */
export class Graph {
  readonly operations: Operation[] = [];

  /** The rows of `weight` that the input tokens name. */
  embed(weight: Weight): Tensor {
    requireAlignedColumns(weight);
    return this.#record({ kind: "embed", weight }, { width: weight.columns, rowsPerToken: 1 });
  }

  /** Normalises each run of `gain.rows` values: a whole row, or each head. */
  rmsNorm(input: Tensor, norm: Norm): Tensor {
    return this.#record({ kind: "rmsNorm", input, norm }, input);
  }

  /** With `routing`, the weight is a stack of experts and a token gets a row for each that it chose. */
  linear(input: Tensor, weight: Weight, options: { bias?: Weight; routing?: Tensor } = {}): Tensor {
    requireAlignedColumns(weight);
    const { rowsPerToken } = options.routing ?? input;
    return this.#record({ kind: "linear", input, weight, ...options }, { width: weight.rows, rowsPerToken });
  }

  rotate(input: Tensor, rope: Rope): Tensor {
    return this.#record({ kind: "rotate", input, rope }, input);
  }

  /** Causal attention over every position so far. Query heads share key heads in equal groups. */
  attention({ query, key, value, headSize, scale, window, softCap }: AttentionOptions): Tensor {
    requireThat(
      headSize % HEAD_MULTIPLE === 0 && headSize <= MAX_HEAD_SIZE,
      `The head size is ${headSize}; it must be a multiple of ${HEAD_MULTIPLE}, up to ${MAX_HEAD_SIZE}.`,
    );
    requireThat(
      query.width % key.width === 0,
      `${query.width / headSize} query heads cannot share ${key.width / headSize} key heads equally.`,
    );
    const cache = { id: this.operations.length, heads: key.width / headSize, headSize, window };
    const width = query.width + key.width + value.width;
    const heads = this.#record({ kind: "concatenate", inputs: [query, key, value] }, { ...query, width });
    const input = this.#record({ kind: "storeHeads", input: heads, cache }, query);
    const scoreScale = scale ?? headSize ** -0.5;
    return this.#record({ kind: "attention", input, cache, scoreScale, softCap }, query);
  }

  /** Chooses `count` experts for each token from the router's logits. */
  route(logits: Tensor, { count, renormalize }: { count: number; renormalize: boolean }): Tensor {
    requireThat(
      logits.width <= MAX_EXPERTS,
      `${logits.width} experts are above the limit of ${MAX_EXPERTS}.`,
    );
    requireThat(count <= logits.width, `A token cannot choose ${count} of ${logits.width} experts.`);
    return this.#record({ kind: "route", input: logits, renormalize }, { width: 2, rowsPerToken: count });
  }

  /** Sums each token's expert rows with their routing weights. */
  mix(input: Tensor, routing: Tensor): Tensor {
    return this.#record({ kind: "mix", input, routing }, { width: input.width, rowsPerToken: 1 });
  }

  add(input: Tensor, operand: Tensor): Tensor {
    return this.#apply(input, { name: "add", operand });
  }

  multiply(input: Tensor, operand: Tensor): Tensor {
    return this.#apply(input, { name: "multiply", operand });
  }

  scale(input: Tensor, constant: number): Tensor {
    return constant === 1 ? input : this.#apply(input, { name: "scale", constant });
  }

  activate(input: Tensor, activation: Activation): Tensor {
    return this.#apply(input, { name: "activate", activation });
  }

  /** `cap * tanh(input / cap)`. */
  softCap(input: Tensor, cap: number): Tensor {
    return this.#apply(input, { name: "softCap", constant: cap });
  }

  #apply(input: Tensor, formula: Formula): Tensor {
    return this.#record({ kind: "elementwise", input, formula }, input);
  }

  #record(description: Description, { width, rowsPerToken }: Omit<Tensor, "id">): Tensor {
    const output = { id: this.operations.length, width, rowsPerToken };
    this.operations.push({ ...description, output });
    return output;
  }
}

function requireAlignedColumns({ name, columns }: Weight): void {
  requireThat(
    columns % INPUT_MULTIPLE === 0,
    `"${name}" has ${columns} inputs; their number must be a multiple of ${INPUT_MULTIPLE}.`,
  );
}

function requireThat(condition: boolean, message: string): void {
  if (!condition) throw new ShaderLMError("unsupported-config", message);
}
