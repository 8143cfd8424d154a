/** RoPE's settings, from GGUF's keys and tensors to transformers' `rope_parameters`. */
import { aBoolean, type Json } from "../../fields.ts";
import type { GgufFile } from "./file.ts";

const DEFAULT_THETA = 10_000;
const KINDS = { none: "none", linear: "linear", yarn: "yarn", longrope: "longrope" } as const;
/** The divisor of a frequency that is not rotated at all. In float32 it is slightly more. */
const UNROTATED = 1e30;
const MAGNITUDE = "rope.scaling.attn_factor";

/** `truncate` is YaRN's setting for files from before GGUF had a key for it. */
export function ropeOf(file: GgufFile, { truncate = true } = {}): Json {
  const rotated = file.positive("rope.dimension_count") ?? file.headSize;
  if (rotated > file.headSize)
    throw file.settings.invalid("rope.dimension_count", `at most the head size of ${file.headSize}`);
  return {
    rope_theta: file.positive("rope.freq_base") ?? DEFAULT_THETA,
    // The share is multiplied back and rounded down, so it must not fall short.
    partial_rotary_factor: Math.min(1, rotated / file.headSize + Number.EPSILON),
    ...scalingOf(file, truncate),
  };
}

/** For a family whose sliding-window layers have a base of their own, and no scaling. Ollama has its own keys for both. */
export function layerRopesOf(file: GgufFile): Json {
  const [global, local] = ["global", "local"].map((kind) => file.positive(`rope.${kind}.freq_base`));
  return {
    full_attention: { ...ropeOf(file), ...(global && { rope_theta: global }) },
    sliding_attention: { rope_theta: file.positive("rope.freq_base_swa") ?? local ?? DEFAULT_THETA },
  };
}

function scalingOf(file: GgufFile, truncate: boolean): Json {
  const { settings } = file;
  const factorsIn = (name: string) => {
    const factors = file.values.get(`${name}.weight`);
    if (factors && !factors.every((factor) => factor > 0 && factor < Infinity))
      throw file.invalidTensor(`${name}.weight`, "must hold numbers above 0");
    return factors;
  };
  const kind = settings.withDefaults({ "rope.scaling.type": "linear" }).choice("rope.scaling.type", KINDS);
  const stated = file.positive("rope.scaling.factor") ?? file.positive("rope.scale_linear");
  const factor = kind === "none" ? 1 : (stated ?? 1);
  const magnitude = file.positive(MAGNITUDE) ?? 1;

  // Llama 3's scaling and proportional RoPE are both stored as a divisor for each frequency.
  const divisors = factorsIn("rope_freqs");
  const [short, long] = [factorsIn("rope_factors_short"), factorsIn("rope_factors_long")];
  if (short || long) {
    if (divisors || factor !== 1)
      throw file.invalidTensor("rope_factors_long.weight", "cannot be combined with another scaling of RoPE");
    return { rope_type: "longrope", short_factor: short, long_factor: long, attention_factor: magnitude };
  }
  if (magnitude !== 1) throw settings.unsupported(MAGNITUDE, "only LongRoPE may have such a factor");
  if (kind === "yarn") {
    if (divisors) throw file.invalidTensor("rope_freqs.weight", "cannot be combined with YaRN");
    return { ...yarnOf(file, truncate), factor };
  }
  if (divisors)
    return {
      rope_type: "per_frequency",
      factors: divisors.map((divisor) => Math.min(divisor * factor, UNROTATED)),
    };
  return factor === 1 ? { rope_type: "default" } : { rope_type: "linear", factor };
}

function yarnOf(file: GgufFile, truncate: boolean): Json {
  const setting = (name: string) => file.positive(`rope.scaling.yarn_${name}`);
  // The converter writes this key for `attention_factor`, which is 1 or more, and also for `attn_factor`, a
  // correction below 1 that neither transformers nor llama.cpp applies.
  const attentionFactor = setting("attn_factor") ?? 0;
  return {
    rope_type: "yarn",
    beta_fast: setting("beta_fast"),
    beta_slow: setting("beta_slow"),
    attention_factor: attentionFactor >= 1 ? attentionFactor : undefined,
    // GGUF stores only `mscale_all_dim`. llama.cpp takes `mscale` for 1.
    mscale: 1,
    mscale_all_dim: setting("log_multiplier"),
    truncate: file.settings.optional("rope.scaling.yarn_truncate", aBoolean) ?? truncate,
  };
}
