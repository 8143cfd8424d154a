/** The tensors of a model as mlx-lm names and arranges them, each as a recipe over the source's. */
import { GROUP_INPUTS } from "../../kernels/formats/format.ts";
import type { Checkpoint, ModelFiles, StoredTensor } from "../checkpoint/types.ts";
import { anObject } from "../fields.ts";
import type { Operation } from "../graph/operations.ts";
import { type CatalogEntry, weightOf } from "../graph/scope.ts";
import type { Storage } from "../graph/storage.ts";
import { sliceRows, storagesOf, type Weight, weightsIn } from "../graph/weight.ts";

export interface PlannedTensor {
  readonly name: string;
  /** The shape before quantisation. */
  readonly shape: readonly number[];
  /** A matrix if it has more than one column. */
  readonly weight: Weight;
}

/** The end of an expert tensor's name. What comes before it names the MoE block. */
const EXPERTS = /\.(experts|input_linear|output_linear|switch_mlp)\..*/;
/** The module that holds the stacked experts in mlx-lm, where it is not `switch_mlp`. */
const STACK_HOLDERS: Partial<Record<string, string>> = {
  gpt_oss: "experts",
  gemma4: "experts.switch_glu",
  gemma4_text: "experts.switch_glu",
};
const PROJECTIONS = ["gate_proj", "up_proj", "down_proj"];

type Renames = readonly (readonly [RegExp, string])[];

const WRAPPED: Renames = [
  [/^model\.language_model\./, "language_model.model."],
  [/^(?=model\.|lm_head\.)/, "language_model."],
];
const IDEFICS3: Renames = [[/^(model\.text_model\.|(?=lm_head\.))/, "language_model."]];
const GRANITE_ROUTER: Renames = [[/\.router\.weight$/, ".router.layer.weight"]];
const RENAMES: Partial<Record<string, Renames>> = {
  gemma3: WRAPPED,
  gemma4: WRAPPED,
  gpt2: [[/^(transformer\.|model\.)?/, "model."]],
  granitemoe: GRANITE_ROUTER,
  granitemoehybrid: GRANITE_ROUTER,
  idefics3: IDEFICS3,
  lfm2_moe: [
    [/\.w1\./, ".gate_proj."],
    [/\.w3\./, ".up_proj."],
    [/\.w2\./, ".down_proj."],
  ],
  mistral3: WRAPPED,
  mixtral: [[/\.mlp\./, ".block_sparse_moe."]],
  qwen3_5: WRAPPED,
  qwen3_5_moe: WRAPPED,
  qwen3_vl: WRAPPED,
  qwen3_vl_moe: WRAPPED,
  smolvlm: IDEFICS3,
};

/**
 * The keys to add to config.json. For most families mlx-lm reads only transformers 4's keys, and without them
 * it would run a model that transformers 5 saved with the wrong RoPE.
 */
export function mlxKeys(config: Record<string, unknown>, bits: number): Record<string, unknown> {
  const { rope_theta, ...scaling } = anObject.accepts(config.rope_parameters) ? config.rope_parameters : {};
  const older = Object.entries({
    rope_theta,
    rope_scaling: (scaling.rope_type ?? "default") === "default" ? undefined : scaling,
    partial_rotary_factor: scaling.partial_rotary_factor,
    num_experts: config.model_type === "qwen3_moe" ? config.num_local_experts : undefined,
  }).filter(([key, value]) => value !== undefined && !(key in config));
  const quantization = { group_size: GROUP_INPUTS, bits, mode: "affine" };
  return { ...Object.fromEntries(older), quantization, quantization_config: quantization };
}

/** The tensors that an adapter changes, by each of their storages. They cannot be rebuilt from one stored tensor. */
type Adapted = Map<Storage | undefined, PlannedTensor>;

/** Returns the model as `watched`. Building a graph from that records in `adapted` each tensor that the adapter changes. */
export function watchAdapted(model: ModelFiles): { watched: ModelFiles; adapted: Adapted } {
  const adapted: Adapted = new Map();
  function watch([name, entry]: [string, CatalogEntry]): [string, CatalogEntry] {
    const read: CatalogEntry["adapted"] = (extent, transposed) => {
      const weight = weightOf(name, entry, extent, transposed);
      const shape = transposed ? entry.shape.toReversed() : entry.shape;
      for (const { storage } of weight.pieces) adapted.set(storage, { name, shape, weight });
      return weight;
    };
    return [name, entry.adapted ? { ...entry, adapted: read } : entry];
  }
  const readTensors: ModelFiles["readTensors"] = async (config) => {
    const { checkpoint, catalogOf } = await model.readTensors(config);
    return { checkpoint, catalogOf: (named) => new Map([...catalogOf(named)].map(watch)) };
  };
  return { watched: { ...model, readTensors }, adapted };
}

/** Plans only the text model's tensors. Convolutions and norms stay as they are: mlx-lm rearranges them on load. */
export function planCheckpoint(model: {
  architecture: string;
  operations: readonly Operation[];
  checkpoint: Checkpoint;
  adapted?: Adapted;
}): PlannedTensor[] {
  const { architecture, operations, checkpoint, adapted } = model;
  const planned = new Map<string, PlannedTensor>();
  const add = (name: string, shape: readonly number[], weight: Weight) => {
    const renamed = (RENAMES[architecture] ?? []).reduce((text, rename) => text.replace(...rename), name);
    planned.set(renamed, { name: renamed, shape, weight });
  };

  let stacks = 0;
  for (const operation of operations) {
    const isRouted = operation.kind === "linear" && operation.routing;
    const stack = isRouted ? [operation.weight, operation.bias] : [];
    if (isRouted) {
      // Every block of experts records its gate, its up and its down projection, in that order.
      const [first] = storagesOf(operation.weight);
      const block = (adapted?.get(first)?.name ?? first?.values.tensor)?.replace(EXPERTS, "");
      const module = `${block}.${STACK_HOLDERS[architecture] ?? "switch_mlp"}.${PROJECTIONS[stacks++ % 3]}`;
      const { weight, bias } = operation;
      add(`${module}.weight`, [weight.experts, weight.rows, weight.columns], weight);
      if (bias) add(`${module}.bias`, [bias.experts, bias.rows], bias);
    }
    // Any other tensor is written whole, even if the model takes it in slices.
    for (const used of weightsIn(operation).filter((weight) => !stack.includes(weight))) {
      for (const storage of storagesOf(used)) {
        const { columns, exact, hints } = used;
        const changed = adapted?.get(storage);
        if (changed) {
          add(changed.name, changed.shape, { ...changed.weight, exact, hints });
          continue;
        }
        const { tensor, transposed } = storage.values;
        const stored = checkpoint.get(tensor) as StoredTensor;
        const shape = transposed ? stored.shape.toReversed() : stored.shape;
        const rows = shape.reduce((product, size) => product * size, 1) / columns;
        const whole = weightOf(tensor, stored, { experts: 1, rows, columns }, transposed);
        add(tensor, shape, { ...whole, exact, hints });
      }
    }
  }
  const tensors = [...planned.values()];
  return architecture === "granitemoehybrid" && stacks === 0 ? tensors.flatMap(asLlamaMlp) : tensors;
}

/** mlx-lm holds the MLP of a Granite 4 without experts as Llama's, and rearranges only unquantised ones by itself. */
function asLlamaMlp(tensor: PlannedTensor): PlannedTensor[] {
  const { name, weight } = tensor;
  if (!name.includes("shared_mlp.input_linear"))
    return [{ ...tensor, name: name.replace("shared_mlp.output_linear", "mlp.down_proj") }];
  const rows = weight.rows / 2;
  return ["gate_proj", "up_proj"].map((projection, index) => ({
    name: name.replace("shared_mlp.input_linear", `mlp.${projection}`),
    shape: [rows, weight.columns],
    weight: sliceRows(weight, index * rows, rows),
  }));
}
