/** Users hold handles, never the compiler's own tensors and weights. A handle is good for one graph. */
import { ShaderLMError } from "../../error.ts";
import { check, type Rule, rule } from "../../fields.ts";
import { requireValid } from "../../graph/checks.ts";
import type * as Inner from "../../graph/index.ts";
import type { Tensor, Weight } from "./types.ts";

export const CODE = "invalid-graph";

export const aShape = rule<readonly number[]>(
  "an array of whole numbers above 0",
  (value) =>
    Array.isArray(value) && value.length > 0 && value.every((size) => Number.isSafeInteger(size) && size > 0),
);

/** Calls a user's function. An error of the user's own becomes the `cause` of an "invalid-graph". */
export function callUser<Result>(name: string, call: () => Result): Result {
  let result: Result;
  try {
    result = call();
  } catch (cause) {
    if (cause instanceof ShaderLMError) throw cause;
    throw new ShaderLMError(CODE, `${name} threw ${cause}`, { cause });
  }
  requireValid(!(result instanceof Promise), `${name} cannot be async.`);
  return result;
}

export class Handles {
  readonly #tensors = new Map<unknown, Inner.Tensor>();
  readonly #weights = new Map<unknown, Inner.Weight>();

  readonly aTensor = rule<Tensor>("a tensor of this graph", (value) => this.#tensors.has(value));
  readonly aVector = this.#aWeight("a weight of this graph with one dimension", 1);
  readonly aMatrix = this.#aWeight("a weight of this graph with two dimensions", 2);

  ofTensor(tensor: Inner.Tensor): Tensor {
    const handle = Object.freeze({ width: tensor.width }) as Tensor;
    this.#tensors.set(handle, tensor);
    return handle;
  }

  ofWeight(weight: Inner.Weight, shape: readonly number[]): Weight {
    const handle = Object.freeze({ shape: Object.freeze([...shape]) }) as Weight;
    this.#weights.set(handle, weight);
    return handle;
  }

  /** `name` says where the handle was given, for the message. */
  tensor(handle: unknown, name: string): Inner.Tensor {
    return this.#tensors.get(check(handle, this.aTensor, name, CODE)) as Inner.Tensor;
  }

  /** The handle must have passed `aVector` or `aMatrix`. */
  weight(handle: Weight): Inner.Weight {
    return this.#weights.get(handle) as Inner.Weight;
  }

  #aWeight(expected: string, dimensions: number): Rule<Weight> {
    return rule(
      expected,
      (value) => this.#weights.has(value) && (value as Weight).shape.length === dimensions,
    );
  }
}
