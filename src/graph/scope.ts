import { ShaderLMError } from "../error.ts";
import { isStoredType, STORED_BITS } from "./storage.ts";
import { type Extent, storedWeight, type Weight } from "./weight.ts";

export interface CatalogEntry {
  /** "quantized" for a pre-quantised matrix, whose last dimension is only a guess until its recipe checks it. */
  readonly dtype: string;
  readonly shape: readonly number[];
  /** Reads a tensor that the files hold quantised, renamed or in parts. The result is never transposed. */
  recipe?(extent: Extent): Weight;
  /** Reads a tensor that an adapter changes. Unlike `recipe`, it says nothing of how the tensor is stored. */
  adapted?(extent: Extent, transposed: boolean): Weight;
}

/** A checkpoint's tensors, by the names and in the shapes that transformers gives them. */
export type Catalog = ReadonlyMap<string, CatalogEntry>;

type Shape = readonly number[];

/** The weight that reads a tensor, whether that is plain, quantised or changed by an adapter. */
export function weightOf(tensor: string, entry: CatalogEntry, extent: Extent, transposed = false): Weight {
  if (entry.adapted) return entry.adapted(extent, transposed);
  if (entry.recipe) return entry.recipe(extent);
  const type = entry.dtype;
  if (!isStoredType(type)) {
    throw new ShaderLMError("invalid-tensor", `Tensor "${tensor}" is ${type}, not F32, F16 or BF16.`);
  }
  const values = { tensor, type, bits: STORED_BITS[type], transposed };
  return storedWeight({ rows: extent.rows, values }, extent);
}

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

  has(name: string): boolean {
    return this.#catalog.has(this.#join(name));
  }

  shapeOf(name: string): Shape | undefined {
    return this.#catalog.get(this.#join(name))?.shape;
  }

  /** The scopes `layers.0`, `layers.1` and so on. */
  layers(count: number): Scope[] {
    return Array.from({ length: count }, (_, index) => this.at("layers").at(index));
  }

  /**
   * The tensor `name`, which must be [rows], [rows, columns] or [experts, rows, columns] as given. With
   * `transposed`, an unquantised checkpoint holds the last two the other way round.
   */
  tensor(name: string, shape: Shape, options: { transposed?: boolean } = {}): Weight {
    const [rows = 1, columns = 1] = shape.slice(-2);
    const transposed = options.transposed && !this.#catalog.get(this.#join(name))?.recipe;
    const stored = transposed ? [...shape.slice(0, -2), columns, rows] : shape;
    return this.reshaped(name, [stored], { experts: shape.at(-3) ?? 1, rows, columns }, transposed);
  }

  /** A tensor of any of these shapes, as one vector in the file's order. */
  vector(name: string, shape: Shape, ...otherShapes: Shape[]): Weight {
    const rows = shape.reduce((product, size) => product * size, 1);
    return this.reshaped(name, [shape, ...otherShapes], { experts: 1, rows, columns: 1 });
  }

  /** A vector for each expert, from a tensor of [experts, rows]. */
  vectors(name: string, experts: number, rows: number): Weight {
    return this.reshaped(name, [[experts, rows]], { experts, rows, columns: 1 });
  }

  weight(...shape: number[]): Weight {
    return this.tensor("weight", shape);
  }

  bias(...shape: number[]): Weight {
    return this.tensor("bias", shape);
  }

  /** A tensor of any of these shapes, whose values are taken in the file's order. */
  reshaped(name: string, shapes: readonly Shape[], extent: Extent, transposed?: boolean): Weight {
    const tensor = this.#join(name);
    const entry = this.#catalog.get(tensor);
    if (!entry) throw new ShaderLMError("missing-tensor", `The checkpoint has no tensor "${tensor}".`);
    const known = (shape: Shape) => shape.slice(0, entry.dtype === "quantized" ? -1 : undefined).join();
    if (!shapes.some((shape) => known(shape) === known(entry.shape))) {
      const print = (shape: Shape) => `[${shape.join(", ")}]`;
      throw new ShaderLMError(
        "invalid-tensor",
        `Tensor "${tensor}" has shape ${print(entry.shape)}, but the config implies ${shapes.map(print).join(" or ")}.`,
      );
    }
    return weightOf(tensor, entry, extent, transposed);
  }

  #join(name: string | number): string {
    return this.path ? `${this.path}.${name}` : `${name}`;
  }
}
