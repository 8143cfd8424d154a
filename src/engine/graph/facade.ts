/** The public builder. It checks the types of its arguments; the builder in src/graph checks their shapes. */
import { aBoolean, check, Fields, integerFrom, numberFrom, oneOf, rule } from "../../fields.ts";
import { requireLength, requireValid } from "../../graph/checks.ts";
import type * as Inner from "../../graph/index.ts";
import { filled, sliceRows } from "../../graph/index.ts";
import type { Arithmetic } from "../../graph/operations.ts";
import { CODE, type Handles } from "./handles.ts";
import type { Graph, Weight } from "./types.ts";

const LARGEST_FLOAT = 3.4028234663852886e38;

const aFloat = rule<number>("a finite float32 number", numberFrom(-LARGEST_FLOAT, LARGEST_FLOAT).accepts);
const someFloats = rule<number[]>(
  "an array of finite numbers",
  (value) => Array.isArray(value) && value.length > 0 && Array.from(value).every(aFloat.accepts),
);
const anActivation = oneOf("relu", "gelu", "geluTanh", "silu", "sigmoid", "tanh");

export function facadeOf(g: Inner.Graph, handles: Handles): Graph {
  const ropes = new Map<string, Inner.Rope>();
  let dropouts = 0;

  /** Reads the arguments of one call, and returns a handle to the tensor that `record` makes of them. */
  function operation(name: string, options: unknown, record: (given: Arguments) => Inner.Tensor) {
    const given = new Arguments(name, options, handles);
    const result = record(given);
    given.options.refuseTheRest();
    return handles.ofTensor(result);
  }

  /** Equal RoPEs must be one object, so that the compiler can fuse the rotations of queries and keys. */
  function ropeOf(frequencies: readonly number[], offset = 0): Inner.Rope {
    const key = `${offset} ${frequencies}`;
    const rope = ropes.get(key) ?? { frequencies: frequencies.map(Math.fround), magnitude: 1, offset };
    ropes.set(key, rope);
    return rope;
  }

  const arithmetic = (name: Arithmetic) => (left: unknown, right: unknown) =>
    operation(name, {}, (given) => {
      const [first, second] = [given.operand(left, "left"), given.operand(right, "right")];
      // PyTorch's rule, which is stricter than that of the inner builder.
      requireValid(
        first.width === second.width || first.width === 1 || second.width === 1,
        `g.${name} cannot broadcast a width of ${first.width} with one of ${second.width}.`,
      );
      return g[name](first.operand, second.operand);
    });

  return {
    embed: (table) => operation("embed", {}, (given) => g.embed(given.matrix(table))),
    embedPositions: (table, options) =>
      operation("embedPositions", options, (given) => {
        const weight = given.matrix(table);
        const offset = given.options.optional("offset", integerFrom(0, weight.rows - 1));
        return g.embedPositions(offset ? sliceRows(weight, offset, weight.rows - offset) : weight);
      }),
    sinusoids: (frequencies, options) =>
      operation("sinusoids", options, (given) => {
        check(frequencies, someFloats, "The frequencies of g.sinusoids", CODE);
        const rope = ropeOf(frequencies, given.options.optional("offset", integerFrom(0)));
        return g.sinusoids(rope, { interleaved: given.options.optional("interleaved", aBoolean) ?? false });
      }),
    rotate: (x, options) =>
      operation("rotate", options, (given) =>
        g.rotate(given.input(x), ropeOf(given.options.required("frequencies", someFloats)), given.headSize()),
      ),

    linear: (x, matrix, options) =>
      operation("linear", options, (given) =>
        g.linear(given.input(x), given.matrix(matrix), { bias: given.vector("bias") }),
      ),
    attention: (options) =>
      operation("attention", options, (given) =>
        g.attention({
          query: given.tensor("query"),
          key: given.tensor("key"),
          value: given.tensor("value"),
          headSize: given.headSize(),
          scale: given.options.optional("scale", aFloat),
          window: given.options.optional("window", integerFrom(1)),
          bidirectional: given.options.optional("bidirectional", aBoolean),
        }),
      ),

    layerNorm: (x, options) =>
      operation("layerNorm", options, (given) =>
        g.layerNorm(given.input(x), { ...given.norm(x), bias: given.vector("bias") }),
      ),
    rmsNorm: (x, options) =>
      operation("rmsNorm", options, (given) => g.rmsNorm(given.input(x), given.norm(x))),
    batchNorm: (x, options) =>
      operation("batchNorm", options, (given) => {
        const input = given.input(x);
        const [mean, variance, gain, bias] = ["mean", "variance", "gain", "bias"].map((key) => {
          const vector = given.vector(key);
          requireLength(`"${key}" of g.batchNorm`, vector, input.width);
          return vector;
        });
        requireValid(
          mean !== undefined && variance !== undefined,
          `g.batchNorm needs a "mean" and a "variance".`,
        );
        const addend = given.epsilon();
        const widened = { ...variance, name: `${variance.name} + ${addend}`, addend };
        const normed = g.divideByRoot(g.subtract(input, mean), widened);
        const scaled = gain ? g.multiply(normed, gain) : normed;
        return bias ? g.add(scaled, bias) : scaled;
      }),
    softmax: (x) => operation("softmax", {}, (given) => g.softmax(given.input(x))),

    add: arithmetic("add"),
    subtract: arithmetic("subtract"),
    multiply: arithmetic("multiply"),
    divide: arithmetic("divide"),
    power: arithmetic("power"),
    activate: (x, activation) =>
      operation("activate", {}, (given) =>
        g.activate(given.input(x), check(activation, anActivation, "The activation of g.activate", CODE)),
      ),
    dropout: (x, options) =>
      operation("dropout", options, (given) => {
        const input = given.input(x);
        const rate = given.options.required("rate", numberFrom(0, 1));
        const seed = given.options.optional("seed", integerFrom(0, 2 ** 32 - 1)) ?? 0;
        if (!given.options.optional("enabled", aBoolean)) return input;
        // Each dropout gets its own seed, so that layers that are given the same seed still get different masks.
        return g.dropout(input, { rate, seed: (seed + Math.imul(dropouts++, 0x9e3779b1)) >>> 0 });
      }),
    slice: (x, start, width) => operation("slice", {}, (given) => g.slice(given.input(x), start, width)),
  };
}

/** The options of one call, and its other arguments, as the inner builder takes them. */
class Arguments {
  readonly options: Fields;
  readonly #name: string;
  readonly #handles: Handles;

  constructor(name: string, options: unknown, handles: Handles) {
    this.options = new Fields(options ?? {}, `the options of g.${name}`, CODE);
    this.#name = `g.${name}`;
    this.#handles = handles;
  }

  input(x: unknown): Inner.Tensor {
    return this.#handles.tensor(x, `The input of ${this.#name}`);
  }

  tensor(key: string): Inner.Tensor {
    return this.input(this.options.required(key, this.#handles.aTensor));
  }

  matrix(weight: unknown): Inner.Weight {
    return this.#handles.weight(check(weight, this.#handles.aMatrix, `The weight of ${this.#name}`, CODE));
  }

  vector(key: string): Inner.Weight | undefined {
    const handle = this.options.optional(key, this.#handles.aVector);
    return handle && this.#handles.weight(handle);
  }

  norm(x: unknown): Inner.Norm {
    return { gain: this.vector("gain") ?? filled(this.input(x).width, 1), epsilon: this.epsilon() };
  }

  operand(value: unknown, side: string): { operand: Inner.Tensor | Inner.Weight | number; width: number } {
    const { aTensor, aVector } = this.#handles;
    if (aTensor.accepts(value)) return { operand: this.input(value), width: value.width };
    if (aFloat.accepts(value)) return { operand: Math.fround(value), width: 1 };
    const anOperand = rule<Weight>("a tensor or a vector of this graph, or a finite number", aVector.accepts);
    const operand = this.#handles.weight(check(value, anOperand, `The ${side} side of ${this.#name}`, CODE));
    return { operand, width: operand.rows };
  }

  epsilon(): number {
    return this.options.required("epsilon", numberFrom(0, 1e30));
  }

  headSize(): number {
    return this.options.required("headSize", integerFrom(1));
  }
}
