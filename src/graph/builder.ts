import { check, integerFrom } from "../fields.ts";
import {
  MAX_EXPERTS,
  MAX_HEAD_SIZE,
  MAX_NORM_GROUP,
  MAX_RECURRENT_HEAD_SIZE,
  MAX_TAPS,
  requireAlignedColumns,
  requireHeadSize,
  requireLength,
  requireSameWidth,
  requireThat,
  requireValid,
  requireWholeHeads,
} from "./checks.ts";
import { isTensor } from "./inputs.ts";
import type {
  Activation,
  Arithmetic,
  Cache,
  ClampedGlu,
  Columns,
  Embed,
  Formula,
  Norm,
  Operand,
  Operation,
  PoolingMode,
  Recurrence,
  Rope,
  Routing,
  Scoring,
  SelectiveScan,
  Tensor,
} from "./operations.ts";
import type { Weight } from "./weight.ts";

export interface AttentionOptions extends Scoring {
  query: Tensor;
  /** Passing the same key and value tensors as an earlier attention shares its KV cache. */
  key: Tensor;
  value: Tensor;
  headSize: number;
  /** Multiplies the scores. The default is `headSize ** -0.5`. */
  scale?: number;
  window?: number;
}

type RecurrenceOptions = Record<"query" | "key" | "value" | "decay", Tensor> &
  Pick<Recurrence, "logRate" | "decayBias" | "keySize">;
export type DeltaRuleOptions = RecurrenceOptions & { strength: Tensor };
export type SelectiveScanOptions = RecurrenceOptions & { gate: Tensor } & Pick<
    SelectiveScan,
    "skip" | "timeStepLimit"
  >;

type Description<Each = Operation> = Each extends Operation ? Omit<Each, "output"> : never;

/** Records what a model computes for a token. It checks every shape, and knows nothing of kernels. */
export class Graph {
  readonly operations: Operation[] = [];
  readonly #caches: { key: Tensor; value: Tensor; cache: Cache }[] = [];

  input(width: number, rowsPerToken = 1): Tensor {
    return this.#record({ kind: "input" }, { width, rowsPerToken });
  }

  sinusoids(rope: Rope, { interleaved }: { interleaved: boolean }): Tensor {
    const width = 2 * rope.frequencies.length;
    return this.#record({ kind: "sinusoids", rope, interleaved }, { width, rowsPerToken: 1 });
  }

  /** Looks up rows of `weight` by the input tokens, or by a tensor of indices. */
  embed(weight: Weight, indices?: Tensor): Tensor {
    return this.#lookUp(weight, indices ?? "token");
  }

  /** The rows of `weight` at the tokens' positions. */
  embedPositions(weight: Weight): Tensor {
    return this.#lookUp(weight, "position");
  }

  /** The rows of `weight` at the tokens' types, which tell the two texts of a pair apart. */
  embedTokenTypes(weight: Weight): Tensor {
    return this.#lookUp(weight, "tokenType");
  }

  /** Normalises each run of `gain.rows` values: a whole row, or each head. */
  rmsNorm(input: Tensor, norm: Norm): Tensor {
    const size = norm.gain.rows;
    requireValid(
      input.width % size === 0 && size % 4 === 0 && size <= MAX_NORM_GROUP,
      `g.rmsNorm got runs of ${size} values; that must be a multiple of 4, up to ${MAX_NORM_GROUP}, that divides the width, ${input.width}.`,
    );
    return this.#record({ kind: "rmsNorm", input, norm }, input);
  }

  layerNorm(input: Tensor, { bias, ...norm }: Norm & { bias?: Weight }): Tensor {
    requireLength(`"gain" of g.layerNorm`, norm.gain, input.width);
    requireLength(`"bias" of g.layerNorm`, bias, input.width);
    return this.#record({ kind: "layerNorm", input, norm, bias }, input);
  }

  softmax(input: Tensor): Tensor {
    return this.#record({ kind: "softmax", input }, input);
  }

  /** With `routing`, the weight is a stack of experts and a token gets a row for each that it chose. */
  linear(input: Tensor, weight: Weight, options: { bias?: Weight; routing?: Tensor } = {}): Tensor {
    requireValid(
      weight.columns === input.width,
      `g.linear got a width of ${input.width}, but "${weight.name}" has ${weight.columns} inputs.`,
    );
    requireLength(`"bias" of g.linear`, options.bias, weight.rows);
    requireAlignedColumns(weight);
    const { rowsPerToken } = options.routing ?? input;
    return this.#record({ kind: "linear", input, weight, ...options }, { width: weight.rows, rowsPerToken });
  }

  rotate(input: Tensor, rope: Rope, headSize = 2 * rope.frequencies.length): Tensor {
    requireWholeHeads("rotate", headSize, input);
    requireValid(
      2 * rope.frequencies.length <= headSize,
      `g.rotate got ${rope.frequencies.length} frequencies, but a head of ${headSize} has ${headSize / 2} pairs.`,
    );
    requireHeadSize("head size", headSize, MAX_HEAD_SIZE);
    requireHeadSize("rotated part of a head", 2 * rope.frequencies.length, headSize);
    return this.#record({ kind: "rotate", input, rope, headSize }, input);
  }

  /** Attention, which is causal by default. Query heads share key heads in equal groups (GQA). */
  attention({ query, key, value, headSize, scale, window, ...scoring }: AttentionOptions): Tensor {
    requireValid(
      key.width === value.width,
      `g.attention got keys of ${key.width} values, but values of ${value.width}.`,
    );
    requireWholeHeads("attention", headSize, query, key);
    requireLength(`"sinks" of g.attention`, scoring.sinks, query.width / headSize);
    requireHeadSize("head size", headSize, MAX_HEAD_SIZE);
    requireThat(
      query.width % key.width === 0,
      `${query.width / headSize} query heads cannot share ${key.width / headSize} key heads equally.`,
    );
    requireValid(
      !scoring.distanceBias ||
        (!!scoring.bidirectional && ((scoring.distanceBias.rows * headSize) / query.width) % 2 === 1),
      "A distance bias needs bidirectional attention, and an odd number of values for each head.",
    );
    let input = query;
    let cache = this.#caches.find(
      (each) =>
        each.key === key &&
        each.value === value &&
        each.cache.headSize === headSize &&
        each.cache.window === window,
    )?.cache;
    if (!cache) {
      cache = { id: this.operations.length, heads: key.width / headSize, headSize, window };
      this.#caches.push({ key, value, cache });
      const width = query.width + key.width + value.width;
      const heads = this.#record({ kind: "concatenate", inputs: [query, key, value] }, { ...query, width });
      input = this.#record({ kind: "storeHeads", input: heads, cache }, query);
    }
    const scoreScale = scale ?? headSize ** -0.5;
    return this.#record({ kind: "attention", input, cache, scoreScale, ...scoring }, query);
  }

  /** Stores the keys and values of an encoder's `crossLength` tokens, for a decoder's `crossAttention`. */
  storeCross(key: Tensor, value: Tensor, sizes: { headSize: number; crossLength: number }): Cache {
    const cache = { id: this.operations.length, heads: key.width / sizes.headSize, ...sizes };
    const input = this.#record(
      { kind: "concatenate", inputs: [key, value] },
      { ...key, width: 2 * key.width },
    );
    this.#record({ kind: "storeHeads", input, cache }, { ...key, width: 0 });
    return cache;
  }

  crossAttention(query: Tensor, cache: Cache): Tensor {
    requireHeadSize("head size", cache.headSize, MAX_HEAD_SIZE);
    const scoring = { scoreScale: cache.headSize ** -0.5, floatScores: true };
    return this.#record({ kind: "attention", input: query, cache, ...scoring }, query);
  }

  unfold(input: Tensor, { taps, stride }: { taps: number; stride: number }): Tensor {
    const shape = { width: taps * input.width, rowsPerToken: input.rowsPerToken / stride };
    return this.#record({ kind: "unfold", input, taps }, shape);
  }

  /** A causal depthwise convolution. `weight` is a vector, [channel][tap]. */
  convolve(input: Tensor, weight: Weight, { bias }: { bias?: Weight } = {}): Tensor {
    const taps = weight.rows / input.width;
    requireValid(
      Number.isInteger(taps),
      `g.convolve got ${weight.rows} weights for ${input.width} channels.`,
    );
    requireLength(`"bias" of g.convolve`, bias, input.width);
    requireThat(
      taps >= 2 && taps <= MAX_TAPS,
      `A convolution has ${taps} taps; it may have 2 to ${MAX_TAPS}.`,
    );
    const stateId = this.operations.length;
    return this.#record({ kind: "convolve", stateId, input: whole(input), weight, bias }, input);
  }

  /** The gated delta rule. It L2-normalises queries and keys, whose heads the value heads share in equal groups. */
  deltaRule({ strength, ...options }: DeltaRuleOptions): Tensor {
    const shared = this.#recurrence("deltaRule", "delta rule", options);
    requireSameWidth("deltaRule", strength, options.decay);
    return this.#record({ ...shared, strength: whole(strength) }, options.value);
  }

  /** Mamba-2's selective scan, with its skip connection and its gate. */
  selectiveScan({ gate, skip, timeStepLimit, ...options }: SelectiveScanOptions): Tensor {
    const shared = this.#recurrence("selectiveScan", "selective scan", options);
    requireSameWidth("selectiveScan", gate, options.value);
    requireLength(`"skip" of g.selectiveScan`, skip, options.decay.width);
    return this.#record({ ...shared, gate: whole(gate), skip, timeStepLimit }, options.value);
  }

  /** Chooses `count` experts for each token from the router's logits. */
  route(logits: Tensor, { count, ...routing }: Routing & { count: number }): Tensor {
    requireThat(
      logits.width <= MAX_EXPERTS,
      `${logits.width} experts are above the limit of ${MAX_EXPERTS}.`,
    );
    requireLength(`"selectionBias" of g.route`, routing.selectionBias, logits.width);
    requireLength(`"expertScale" of g.route`, routing.expertScale, logits.width);
    requireThat(count <= logits.width, `A token cannot choose ${count} of ${logits.width} experts.`);
    return this.#record({ kind: "route", input: logits, ...routing }, { width: 2, rowsPerToken: count });
  }

  /** Sums each token's expert rows with their routing weights. */
  mix(input: Tensor, routing: Tensor): Tensor {
    requireValid(input.rowsPerToken === routing.rowsPerToken, "g.mix needs a row for each chosen expert.");
    return this.#record({ kind: "mix", input, routing }, { width: input.width, rowsPerToken: 1 });
  }

  pool(input: Tensor, modes: readonly PoolingMode[]): Tensor {
    requireThat(
      input.width % 4 === 0,
      `The hidden states have ${input.width} values; their number must be a multiple of 4.`,
    );
    return this.#record(
      { kind: "pool", input, modes },
      { width: modes.length * input.width, rowsPerToken: 1 },
    );
  }

  add(left: Operand, right: Operand): Tensor {
    return this.#combine("add", left, right);
  }

  subtract(left: Operand, right: Operand): Tensor {
    return this.#combine("subtract", left, right);
  }

  multiply(left: Operand, right: Operand): Tensor {
    return this.#combine("multiply", left, right);
  }

  divide(left: Operand, right: Operand): Tensor {
    return this.#combine("divide", left, right);
  }

  power(left: Operand, right: Operand): Tensor {
    return this.#combine("power", left, right);
  }

  scale(input: Tensor, constant: number): Tensor {
    return constant === 1 ? input : this.multiply(input, constant);
  }

  activate(input: Tensor, activation: Activation): Tensor {
    return this.#apply(input, { name: "activate", activation });
  }

  /** `cap * tanh(input / cap)`. */
  softCap(input: Tensor, cap: number): Tensor {
    return this.#apply(input, { name: "softCap", cap });
  }

  clamp(input: Tensor, { min, max }: { min: number; max: number }): Tensor {
    return this.#apply(input, { name: "clamp", min, max });
  }

  /** As `clamp`, with bounds that are learned. */
  clampBetween(input: Tensor, min: Weight, max: Weight): Tensor {
    return this.#combine("min", this.#combine("max", input, min), max);
  }

  divideByRoot(input: Tensor, operand: Weight): Tensor {
    return this.#apply(input, { name: "divideByRoot", operand });
  }

  /** Zeroes a share `rate` of the values, chosen by a hash of the seed and their places, and scales the rest up. */
  dropout(input: Tensor, { rate, seed }: { rate: number; seed: number }): Tensor {
    return this.#apply(input, { name: "dropout", rate, seed });
  }

  clampedGlu(gate: Tensor, up: Tensor, { limit, sharpness }: ClampedGlu): Tensor {
    requireSameWidth("clampedGlu", gate, up);
    return this.#apply(gate, { name: "clampedGlu", operand: up, limit, sharpness });
  }

  /** Columns `column` to `column + width` of each row. */
  slice(input: Tensor, column: number, width: number): Tensor {
    check(column, integerFrom(0, input.width - 1), "The start of g.slice", "invalid-graph");
    check(width, integerFrom(1, input.width - column), "The width of g.slice", "invalid-graph");
    const formula = { name: "slice", column } as const;
    return this.#record({ kind: "elementwise", input, formula }, { ...input, width });
  }

  /** Drops the padding of heads that were padded from `size` to `paddedSize`. */
  unpad(input: Tensor, size: number, paddedSize: number): Tensor {
    const formula = { name: "unpad", size, paddedSize } as const;
    const width = (input.width / paddedSize) * size;
    return this.#record({ kind: "elementwise", input, formula }, { ...input, width });
  }

  #recurrence<Kind extends string>(
    kind: Kind,
    title: string,
    options: RecurrenceOptions,
  ): Omit<Recurrence<Kind>, "output"> {
    const { query, key, value, decay, ...settings } = options;
    const keyHeads = key.width / settings.keySize;
    requireWholeHeads(kind, settings.keySize, key);
    requireSameWidth(kind, query, key);
    requireLength(`"logRate" of g.${kind}`, settings.logRate, decay.width);
    requireLength(`"decayBias" of g.${kind}`, settings.decayBias, decay.width);
    requireHeadSize(`${title}'s key size`, settings.keySize, MAX_RECURRENT_HEAD_SIZE);
    requireHeadSize(`${title}'s value size`, value.width / decay.width, MAX_RECURRENT_HEAD_SIZE);
    requireThat(
      decay.width % keyHeads === 0,
      `${decay.width} value heads cannot share ${keyHeads} key heads equally.`,
    );
    const inputs = { query: whole(query), key: whole(key), value: whole(value), decay: whole(decay) };
    return { kind, stateId: this.operations.length, ...inputs, keyHeads, ...settings };
  }

  #lookUp(weight: Weight, by: Embed["by"]): Tensor {
    requireAlignedColumns(weight);
    return this.#record({ kind: "embed", weight, by }, { width: weight.columns, rowsPerToken: 1 });
  }

  #combine(name: Arithmetic | "min" | "max", left: Operand, right: Operand): Tensor {
    const [input, operand] = isTensor(left) ? [left, right] : [right, left];
    requireValid(isTensor(input), `One side of g.${name} must be a tensor of this graph.`);
    const other = typeof operand === "number" ? 1 : isTensor(operand) ? operand.width : operand.rows;
    const width = Math.max(input.width, other);
    requireValid(
      width % input.width === 0 && width % other === 0,
      `g.${name} cannot broadcast a width of ${input.width} with one of ${other}.`,
    );
    const formula = { name, operand, operandFirst: input !== left };
    return this.#record({ kind: "elementwise", input, formula }, { ...input, width });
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

const whole = (tensor: Tensor): Columns => ({ tensor, column: 0 });
