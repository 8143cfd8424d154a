/** mlx-lm renames and rearranges some tensors, quantised or not. This file adds them under transformers' names. */
import { type Catalog, type CatalogEntry, Scope, weightOf } from "../../graph/scope.ts";
import { concatenateRows, type Extent, interleaveRows, type Weight } from "../../graph/weight.ts";

/** Matches stacked experts and captures their block's name. Only gpt_oss has them directly under `experts`. */
const STACK = /^(.+?)\.(switch_mlp|experts\.switch_glu|experts)\.(gate|down)_proj\.(weight|bias)$/;

/** The dense layers of lfm2_moe. */
const NUMBERED = { gate: "w1", up: "w3", down: "w2" };
const DENSE = /^(.+\.feed_forward\.)(gate|up|down)_proj\.weight$/;

/** The norms of Qwen3.5 for which transformers stores `gain - 1`, and mlx-lm the gain itself. */
const CENTRED_NORM = /(_layernorm|model\.norm|[qk]_norm)\.weight$/;

export function undoMlxNames(catalog: Catalog): Catalog {
  const restored = new Map(catalog);
  const isGpt2 = catalog.has("model.wte.weight");
  // Like mlx-lm, detect a converted Qwen3.5 by its convolution, whose taps have moved to the middle axis.
  const holdsWholeGains = [...catalog].some(
    ([name, { shape }]) => name.endsWith("linear_attn.conv1d.weight") && shape.at(-1) === 1,
  );

  for (const [name, entry] of catalog) {
    const same = { ...entry, recipe: (extent: Extent) => weightOf(name, entry, extent) };
    const [, block, holder, projection, kind] = STACK.exec(name) ?? [];
    const [, layer, dense] = DENSE.exec(name) ?? [];
    if (block) {
      const suffix = kind === "bias" ? "_bias" : "";
      if (projection === "down") restored.set(`${block}.experts.down_proj${suffix}`, same);
      else
        restored.set(
          `${block}.experts.gate_up_proj${suffix}`,
          gateAndUp(catalog, name, entry, holder === "experts"),
        );
    } else if (layer) {
      restored.set(`${layer}${NUMBERED[dense as keyof typeof NUMBERED]}.weight`, same);
    } else if (isGpt2) {
      restored.set(name.replace(/^model\./, ""), same);
    } else if (holdsWholeGains && CENTRED_NORM.test(name)) {
      restored.set(name, { ...entry, recipe: (extent) => subtractOne(same.recipe(extent)) });
    }
  }
  return restored;
}

function gateAndUp(catalog: Catalog, gateName: string, gate: CatalogEntry, alternate: boolean): CatalogEntry {
  const scope = new Scope(catalog);
  const recipe = ({ experts, rows, columns }: Extent) => {
    const half = (name: string) =>
      columns === 1
        ? scope.vectors(name, experts, rows / 2)
        : scope.tensor(name, [experts, rows / 2, columns]);
    const halves = [half(gateName), half(gateName.replace(/gate(_proj\.\w+)$/, "up$1"))] as const;
    return alternate ? interleaveRows(...halves) : concatenateRows(halves);
  };
  return {
    dtype: gate.dtype,
    shape: gate.shape.map((size, index) => (index === 1 ? 2 * size : size)),
    recipe,
  };
}

/** The -1 goes in the pieces, since the model overwrites `Weight.addend` with its own. */
function subtractOne(weight: Weight): Weight {
  return { ...weight, pieces: weight.pieces.map((piece) => ({ ...piece, addend: -1 })) };
}
