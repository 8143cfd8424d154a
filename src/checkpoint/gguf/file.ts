/** A GGUF file's settings and tensors, as the table of architectures reads them. */
import { LIMITS } from "../../../models/blocks/limits.ts";
import { ShaderLMError } from "../../error.ts";
import { anArray, Fields, integerFrom, type Json, rule } from "../../fields.ts";
import { isStoredType } from "../../graph/storage.ts";
import type { Source } from "../../sources/source.ts";
import { readFloats } from "../floats.ts";
import type { Checkpoint, StoredTensor } from "../types.ts";

/** The tensors whose values are needed before the graph is built: RoPE's factors, and recurrent layers' decay rates. */
const READ_EARLY = /^rope_(freqs|factors_long|factors_short)\.weight$|^blk\.\d+\.ssm_a$/;
const LAYER = /^blk\.(\d+)\./;
const ANYTHING = rule("a value", () => true);

/** Restores 0.03 from float32's 0.029999999, so that a GGUF file compiles the same shaders as its safetensors do. */
export function shortestFloat(value: number): number {
  const short = Number(value.toPrecision(7));
  return Math.fround(short) === value ? short : value;
}

export class GgufFile {
  /** The file and its source, for messages. */
  readonly name: string;
  readonly metadata: Fields;
  /** The keys under the architecture's name, without that prefix. */
  readonly settings: Fields;
  readonly layerCount: number;
  /** By GGUF's names. Multi-token prediction (MTP) layers follow the model's own, and are left out. */
  readonly tensors: Checkpoint;
  /** The values of the tensors that `readSmallTensors` has read. */
  readonly values = new Map<string, number[]>();

  constructor(name: string, { metadata, tensors }: { metadata: Json; tensors: Checkpoint }) {
    this.name = name;
    this.metadata = new Fields(metadata, name);
    const architecture = this.metadata.text("general.architecture");
    const own = Object.entries(metadata)
      .filter(([key]) => key.startsWith(`${architecture}.`))
      .map(([key, value]) => [key.slice(architecture.length + 1), value]);
    this.settings = new Fields({ [architecture]: Object.fromEntries(own) }, name).section(architecture);

    const blocks = this.settings.count("block_count", LIMITS.layers);
    this.layerCount =
      blocks - (this.settings.optional("nextn_predict_layers", integerFrom(0, blocks - 1)) ?? 0);
    const isPredictor = (layer: number) => layer >= this.layerCount && layer < blocks;
    this.tensors = new Map([...tensors].filter(([name]) => !isPredictor(Number(LAYER.exec(name)?.[1]))));
  }

  async readSmallTensors(source: Source): Promise<void> {
    const small = [...this.tensors].filter(([name]) => READ_EARLY.test(name));
    if (small.length > this.layerCount + 3)
      throw this.invalidTensor("ssm_a", "occurs more often than layers do");
    const read = async ([name, { file, start, end, dtype }]: [string, StoredTensor]) => {
      if (!isStoredType(dtype) || end - start > 4 * LIMITS.headSize)
        throw this.invalidTensor(name, "must be a short vector of floats");
      this.values.set(name, [...readFloats(await source.readRange(file, start, end), dtype)]);
    };
    // A host that ignores Range resends the file for each read that is out of order.
    if (source.ignoresRange?.()) for (const tensor of small) await read(tensor);
    else await Promise.all(small.map(read));
  }

  eachLayer<Value>(read: (layer: number) => Value): Value[] {
    return Array.from({ length: this.layerCount }, (_, layer) => read(layer));
  }

  /** A setting for each layer, which the file gives once or as a list. */
  perLayer<Value>(key: string, read: (fields: Fields, key: string) => Value): Value[] {
    if (!this.isList(key)) return new Array(this.layerCount).fill(read(this.settings, key));
    const { length } = this.settings.required(key, anArray);
    if (length < this.layerCount || length > LIMITS.layers)
      throw this.settings.invalid(key, `a list of ${this.layerCount}, one for each layer`);
    return this.settings.list(key, read).slice(0, this.layerCount);
  }

  counts(key: string): number[] {
    return this.perLayer(key, (fields, index) => fields.count(index, LIMITS.width, 0));
  }

  /** Booleans, which some writers store as integers. */
  flags(key: string): boolean[] {
    return this.perLayer(
      key,
      (fields, index) => fields.is(index, 1) || (!fields.is(index, 0) && fields.flag(index)),
    );
  }

  isList(key: string): boolean {
    return Array.isArray(this.settings.optional(key, ANYTHING));
  }

  /** Undefined if the key is absent or zero, which is how GGUF switches a setting off. */
  positive(key: string): number | undefined {
    if (this.settings.is(key, 0) || !this.settings.has(key)) return undefined;
    return shortestFloat(this.settings.positive(key));
  }

  get headSize(): number {
    const key = "attention.key_length";
    if (this.settings.has(key)) return this.settings.count(key, LIMITS.headSize);
    const heads = Math.max(1, ...this.counts("attention.head_count"));
    return Math.floor(this.settings.count("embedding_length", LIMITS.width, heads) / heads);
  }

  layerHas(layer: number, name: string): boolean {
    return this.tensors.has(`blk.${layer}.${name}`);
  }

  anyLayerHas(...names: string[]): boolean {
    return names.some((name) => this.eachLayer((layer) => this.layerHas(layer, name)).includes(true));
  }

  /** llama-quantize drops a leading dimension of one, so a matrix of one row may be stored as a vector. */
  rowsOf(name: string): number {
    const shape = this.tensors.get(name)?.shape;
    if (!shape) throw new ShaderLMError("missing-tensor", `${this.name} has no tensor "${name}".`);
    return shape.at(-2) ?? 1;
  }

  invalidTensor(name: string, problem: string): ShaderLMError {
    return new ShaderLMError("invalid-tensor", `Tensor "${name.slice(0, 80)}" of ${this.name} ${problem}.`);
  }
}
