import { ShaderLMError } from "../error.ts";
import type { StoredType, Weight } from "./weight.ts";

/** What a checkpoint's headers say of its tensors, by name. */
export type Catalog = ReadonlyMap<string, { readonly dtype: string; readonly shape: readonly number[] }>;

const isStoredType = (dtype: string): dtype is StoredType => ["F32", "F16", "BF16"].includes(dtype);

/** A dotted prefix of checkpoint names. Taking a weight from it checks the tensor against the config. */
export class Scope {
  readonly #catalog: Catalog;
  readonly path: string;

  constructor(catalog: Catalog, path = "") {
    this.#catalog = catalog;
    this.path = path;
  }

  at(name: string | number): Scope {
    return new Scope(this.#catalog, this.#join(name));
  }

  /** Whether the checkpoint holds a tensor of this name. */
  has(name: string): boolean {
    return this.#catalog.has(this.#join(name));
  }

  /** The scopes `layers.0`, `layers.1` and so on. */
  layers(count: number): Scope[] {
    return Array.from({ length: count }, (_, index) => this.at("layers").at(index));
  }

  /** The tensor `name`, which must be [rows], [rows, columns] or [experts, rows, columns] as given. */
  tensor(name: string, shape: readonly number[]): Weight {
    const tensor = this.#join(name);
    const stored = this.#catalog.get(tensor);
    if (!stored) throw new ShaderLMError("missing-tensor", `The checkpoint has no tensor "${tensor}".`);
    const type = stored.dtype;
    if (!isStoredType(type)) {
      throw new ShaderLMError("invalid-tensor", `Tensor "${tensor}" is ${type}, not F32, F16 or BF16.`);
    }
    if (stored.shape.join() !== shape.join()) {
      throw new ShaderLMError(
        "invalid-tensor",
        `Tensor "${tensor}" has shape [${stored.shape.join(", ")}], but the config implies [${shape.join(", ")}].`,
      );
    }
    const [rows = 1, columns = 1] = shape.slice(-2);
    const experts = shape.at(-3) ?? 1;
    const pieces = Array.from({ length: experts }, (_, expert) => {
      return { tensor, type, sourceRow: expert * rows, rows, expert, targetRow: 0, targetStep: 1 };
    });
    return { name: tensor, experts, rows, columns, pieces };
  }

  weight(...shape: number[]): Weight {
    return this.tensor("weight", shape);
  }

  bias(...shape: number[]): Weight {
    return this.tensor("bias", shape);
  }

  #join(name: string | number): string {
    return this.path ? `${this.path}.${name}` : `${name}`;
  }
}
