/** The image encoder's tensors under mlx-vlm's names. They are not quantised, as in mlx-vlm's own conversions. */
import type { StoredTensor, Tensors } from "../checkpoint/types.ts";
import { weightOf } from "../graph/scope.ts";
import { storagesOf } from "../graph/weight.ts";
import type { PlannedTensor } from "./quantize-plan.ts";

/** Written byte for byte. */
export interface CopiedTensor {
  readonly name: string;
  readonly stored: StoredTensor;
}

const ENCODER =
  /^(model\.)?(vision_tower|vision_model|visual|connector|multi_modal_projector|embed_vision)\./;

function mlxName(name: string, architecture: string): string {
  const bare = name.replace(/^model\./, "").replace(/^visual\./, "vision_tower.");
  return architecture === "gemma3"
    ? bare.replace(/^vision_tower\.(?!vision_model\.)/, "$&vision_model.")
    : bare;
}

export function planEncoder(
  { checkpoint, catalogOf }: Tensors,
  architecture: string,
): (CopiedTensor | PlannedTensor)[] {
  const entries = [...catalogOf(checkpoint)].filter(([name]) => ENCODER.test(name));
  return entries.map(([original, entry]) => {
    const name = mlxName(original, architecture);
    if (!entry.adapted && !entry.recipe) return { name, stored: checkpoint.get(original) as StoredTensor };
    // An adapter either adds to a matrix, or has a tensor of its own in its place.
    const { shape } = entry;
    const [rows = 1, ...rest] = shape;
    const weight = weightOf(original, entry, {
      experts: 1,
      rows,
      columns: rest.reduce((all, size) => all * size, 1),
    });
    const [storage] = storagesOf(weight);
    if (!storage || storage.lora) return { name, shape, weight: { ...weight, exact: true } };
    return { name, stored: checkpoint.get(storage.values.tensor) as StoredTensor };
  });
}
