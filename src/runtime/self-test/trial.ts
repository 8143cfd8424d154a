import { roundUp, scramble } from "../../../kernels/arithmetic.ts";
import { STRIP_INPUTS } from "../../../kernels/formats/format.ts";
import { type Launch, rebind, type Step } from "../../../kernels/launch.ts";
import { KEY_TILE, keyOf, type Resource, STEP } from "../../../kernels/resources.ts";
import type { Target } from "../../../kernels/target.ts";
import { resourcesOf } from "../../compiler/compile.ts";
import { ShaderLMError } from "../../error.ts";
import { readOnce } from "../../gpu/readback.ts";
import { type Dispatch, Executor, recordPass } from "../executor.ts";

/** The positions that a trial's KV cache holds. */
const POSITIONS = 3 * KEY_TILE;

/** Random signs. Each strip of an input copies them from one of 512 offsets. */
const SIGNS = new Float32Array(512 + STRIP_INPUTS).map((_, index) => (scramble(index) & 2) - 1);

/** A fused operation, and what its program was compiled for. */
export interface Placed<Operation> {
  readonly operation: Operation;
  readonly target: Target;
}

/** The values that a buffer must hold from its float `first` on, each to within `slack`. */
export interface Answer {
  readonly first: number;
  readonly values: ArrayLike<number>;
  readonly slack: number;
}

export const miscomputed = (kernel: string) =>
  new ShaderLMError("gpu-error", `The GPU miscomputed the self-test of ${kernel}.`);

/** One problem of the self-test, with buffers of its own. */
export class Trial {
  readonly executor: Executor;
  readonly #filled = new Map<string, Float32Array<ArrayBuffer>>();
  readonly #names = new Set<string>();

  constructor({ device, pipelines }: Executor) {
    this.executor = new Executor(device, POSITIONS, pipelines);
  }

  /** Binds launches to activations that hold only `share` of their tokens. */
  async bind(launches: readonly Launch[], share: number): Promise<Dispatch[]> {
    // The choices sorted by expert have a fixed size, and a packed run's KV cache holds whole tiles.
    const cut = (resource: Resource, name: string) =>
      resource.kind === "activation" && name !== "sorted" && name !== "cache" && share < 1
        ? { ...resource, bytes: roundUp(resource.bytes * share, 16) }
        : resource;
    const shorter = rebind(launches, cut);
    // Allocate first, so that a lack of memory does not pass for a driver's fault.
    await this.executor.device.checked(() => [STEP, ...resourcesOf(shorter)].map(this.executor.bufferOf));
    return this.executor.bind(shorter);
  }

  /**
   * Fills a bound buffer, once, with `size` or half of it, of either sign. A strip's values are equally large, so that
   * they lose nothing as int8.
   */
  fill(resource: Resource, size: number): Float32Array<ArrayBuffer> {
    let values = this.#filled.get(keyOf(resource));
    if (values) return values;
    values = new Float32Array(this.executor.bufferOf(resource).size / 4);
    const salt = this.#filled.size << 24;
    const choices = [size, size / 2].map((each) => SIGNS.map((sign) => sign * each));
    for (let first = 0; first < values.length; first += STRIP_INPUTS) {
      const bits = scramble(salt + first);
      const signs = (choices[bits & 1] as Float32Array).subarray(bits >>> 23);
      values.set(signs.subarray(0, Math.min(STRIP_INPUTS, values.length - first)), first);
    }
    this.#filled.set(keyOf(resource), values);
    this.executor.write(resource, values);
    return values;
  }

  run(dispatches: readonly Dispatch[], step: Step): void {
    for (const { name } of dispatches) this.#names.add(name);
    this.executor.writeStep(step);
    this.executor.device.submit((encoder) => recordPass(encoder, dispatches, [step]));
  }

  async expect(resource: Resource, answers: readonly Answer[]): Promise<void> {
    const { device, bufferOf } = this.executor;
    const results = new Float32Array(await readOnce(device, bufferOf(resource)));
    const isRight = ({ first, values, slack }: Answer) =>
      Array.from(values).every(
        (value, index) => Math.abs((results[first + index] as number) - value) <= slack,
      );
    if (!answers.every(isRight)) throw miscomputed([...this.#names].join(", "));
  }
}

export const largest = (values: Iterable<number>): number => Math.max(...Array.from(values, Math.abs));

export function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let index = 0; index < a.length; index++) sum += (a[index] as number) * (b[index] as number);
  return sum;
}

/** What an RMS norm multiplies these values by. */
export const normFactor = (values: Float32Array, epsilon: number): number =>
  (dot(values, values) / values.length + epsilon) ** -0.5;
