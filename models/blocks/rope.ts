/**
 * RoPE's frequencies and their scaling. An angle is a frequency times the position, so a last-bit difference
 * grows with the context: each step here rounds to float32 where PyTorch's does.
 */

import type { Fields } from "../../src/fields.ts";
import type { Rope } from "../../src/graph/index.ts";
import { LIMITS } from "./limits.ts";

const f32 = Math.fround;
const DEFAULT_THETA = 10_000;

/** The unscaled RoPE that each `rope_type` starts from. */
interface Rotation {
  theta: number;
  /** Positions per radian for each pair of a head's elements. */
  periods: number[];
  /** How many pairs are rotated. Only with "proportional" is that fewer than `periods.length`. */
  rotaryPairs: number;
  /** The length that the model was first trained on, before its context was extended. */
  trainedPositions: number;
  maxPositions: number;
}

const KINDS = {
  default: unscaled,
  linear,
  llama3,
  yarn,
  longrope,
  proportional,
  per_frequency: perFrequency,
};

export interface RopeOptions {
  /** The object with `rope_type` and its settings, where it is not the config's only one. */
  parameters?: Fields;
  /** The top-level key in which transformers 4 keeps the base, theta. */
  thetaKey?: string;
  /** Whether the family supports `partial_rotary_factor`, which rotates only the start of each head. */
  partial?: boolean;
}

/** Reads transformers 5's `rope_parameters`, or 4's `rope_scaling` and `rope_theta`. */
export function readRope(config: Fields, headSize: number, options: RopeOptions = {}): Rope {
  const { parameters = ropeParameters(config), thetaKey = "rope_theta" } = options;
  const kindKey = ["rope_type", "type"].find((name) => parameters.has(name));
  if (!kindKey && parameters.has("factor")) throw parameters.invalid("rope_type", "given with a factor");
  const scale = kindKey ? parameters.choice(kindKey, KINDS) : unscaled;

  const shareKey = "partial_rotary_factor";
  const shareHolder = parameters.has(shareKey) ? parameters : config;
  const share = shareHolder.optionalPositive(shareKey) ?? 1;
  const rotaryPairs = Math.floor((share * headSize) / 2);
  if (share > 1 || rotaryPairs === 0) throw shareHolder.invalid(shareKey, "a share of the head, up to 1");
  if (share < 1 && !options.partial && scale !== proportional) {
    throw shareHolder.unsupported(shareKey, "this architecture rotates whole heads");
  }

  const [holder, key] = parameters.has("rope_theta") ? [parameters, "rope_theta"] : [config, thetaKey];
  const theta = holder.withDefaults({ [key]: DEFAULT_THETA }).positive(key);
  if (theta <= 1) throw holder.invalid(key, "above 1");
  const length = scale === proportional ? headSize / 2 : rotaryPairs;
  const periods = Array.from({ length }, (_, pair) => f32(f32(theta) ** f32(pair / length)));
  const maxPositions = config.count("max_position_embeddings", LIMITS.positions);
  const trainedPositions = readTrainedPositions(config, parameters);
  return scale(parameters, { theta, periods, rotaryPairs, trainedPositions, maxPositions });
}

/** For a family with one RoPE for its sliding-window layers and another for its full-attention layers. */
export function readLayerRope(
  config: Fields,
  { headSize, window }: { headSize: number; window?: number },
): Rope {
  const ropes = config.section("rope_parameters");
  const type = window ? "sliding_attention" : "full_attention";
  if (!ropes.has(type)) throw ropes.invalid(type, "an object");
  return readRope(config, headSize, { parameters: ropes.section(type) });
}

const ropeKey = (config: Fields) =>
  config.section("rope_scaling").isEmpty ? "rope_parameters" : "rope_scaling";

/** The longest context. Qwen's model cards add YaRN to a config, and leave `max_position_embeddings` as it was. */
export function readMaxPositions(config: Fields): number {
  const stated = config.count("max_position_embeddings", LIMITS.positions);
  const ropes = config.section(ropeKey(config));
  const rope = ropes.has("full_attention") ? ropes.section("full_attention") : ropes;
  if (!rope.is(rope.has("rope_type") ? "rope_type" : "type", "yarn")) return stated;
  const extended = Math.floor((rope.optionalPositive("factor") ?? 0) * readTrainedPositions(config, rope));
  return Math.min(Math.max(stated, extended), LIMITS.positions);
}

export function ropeParameters(config: Fields): Fields {
  const key = ropeKey(config);
  const parameters = config.section(key);
  if (parameters.has("full_attention") || parameters.has("sliding_attention")) {
    throw config.unsupported(key, "this architecture has one rotation for all its layers");
  }
  return parameters;
}

export function readTrainedPositions(config: Fields, parameters: Fields): number {
  const key = "original_max_position_embeddings";
  const holder = [config, parameters].find((holder) => holder.has(key));
  return holder?.count(key, LIMITS.positions) ?? config.count("max_position_embeddings", LIMITS.positions);
}

function unscaled(_: Fields, { periods }: Rotation): Rope {
  return { frequencies: periods.map(reciprocal), magnitude: 1 };
}

/** Position interpolation: divides every frequency by the factor. */
function linear(parameters: Fields, { periods }: Rotation): Rope {
  const factor = f32(parameters.positive("factor"));
  return { frequencies: periods.map((period) => f32(reciprocal(period) / factor)), magnitude: 1 };
}

/** Divides the low frequencies by the factor, keeps the high ones, and blends those between. */
function llama3(parameters: Fields, { periods, trainedPositions }: Rotation): Rope {
  const factor = f32(parameters.positive("factor"));
  const fewTurns = parameters.positive("low_freq_factor");
  const manyTurns = parameters.positive("high_freq_factor");
  const frequencies = periods.map(reciprocal).map((frequency) => {
    const wavelength = f32(reciprocal(frequency) * f32(2 * Math.PI));
    const turns = f32(reciprocal(wavelength) * trainedPositions);
    if (turns <= fewTurns) return f32(frequency / factor);
    if (turns >= manyTurns) return frequency;
    const kept = f32(f32(turns - f32(fewTurns)) / f32(manyTurns - fewTurns));
    return f32(f32(f32(f32(1 - kept) * frequency) / factor) + f32(kept * frequency));
  });
  return { frequencies, magnitude: 1 };
}

/** YaRN: like llama3, but blends by the pair's index, and scales attention up to make up for the longer context. */
function yarn(parameters: Fields, { theta, periods, trainedPositions, maxPositions }: Rotation): Rope {
  const factor = parameters.optionalPositive("factor") ?? maxPositions / trainedPositions;
  // transformers reads zero as unset in these keys.
  const optional = (key: string) =>
    parameters.has(key) && !parameters.is(key, 0) ? parameters.positive(key) : 0;

  const pairThatMakes = (turns: number) =>
    (periods.length * Math.log(trainedPositions / (turns * 2 * Math.PI))) / Math.log(theta);
  const fast = pairThatMakes(optional("beta_fast") || 32);
  const slow = pairThatMakes(optional("beta_slow") || 1);
  const truncate = parameters.withDefaults({ truncate: true }).flag("truncate");
  const first = Math.max(truncate ? Math.floor(fast) : fast, 0);
  const last = Math.min(truncate ? Math.ceil(slow) : slow, 2 * periods.length - 1);

  const frequencies = periods.map((period, pair) => {
    const ramp = f32(f32(pair - f32(first)) / f32(last - first || 0.001));
    const kept = f32(1 - Math.min(Math.max(ramp, 0), 1));
    const slowed = reciprocal(f32(f32(factor) * period));
    return f32(f32(slowed * f32(1 - kept)) + f32(reciprocal(period) * kept));
  });

  const sharpening = (weight: number) => (factor > 1 ? 0.1 * weight * Math.log(factor) + 1 : 1);
  const [above, below] = [optional("mscale"), optional("mscale_all_dim")];
  const implied = above && below ? sharpening(above) / sharpening(below) : sharpening(1);
  return { frequencies, magnitude: optional("attention_factor") || implied };
}

/** Not one of transformers' types: any scaling, given as the factor that divides each frequency. */
function perFrequency(parameters: Fields, { periods }: Rotation, key = "factors"): Rope {
  const factors = parameters.list(key, (items, index) => f32(items.positive(index)));
  if (factors.length !== periods.length) throw parameters.invalid(key, `a list of ${periods.length} numbers`);
  const frequencies = periods.map((period, pair) => reciprocal(f32((factors[pair] ?? 1) * period)));
  return { frequencies, magnitude: 1 };
}

/** LongRoPE: a factor for each frequency, from a second list once the sequence outgrows the trained length. */
function longrope(parameters: Fields, rotation: Rotation): Rope {
  const { trainedPositions, maxPositions } = rotation;
  const slowedBy = (key: string) => perFrequency(parameters, rotation, key).frequencies;
  const factor = parameters.optionalPositive("factor") ?? maxPositions / trainedPositions;
  const implied = factor > 1 ? Math.sqrt(1 + Math.log(factor) / Math.log(trainedPositions)) : 1;
  return {
    frequencies: slowedBy("short_factor"),
    magnitude: parameters.optionalPositive("attention_factor") ?? implied,
    long: { after: trainedPositions, frequencies: slowedBy("long_factor") },
  };
}

/** The pairs and frequencies are those of the whole head, but only the highest frequencies are rotated. */
function proportional(parameters: Fields, rotation: Rotation): Rope {
  const { frequencies } = linear(parameters.withDefaults({ factor: 1 }), rotation);
  const rotary = frequencies.map((frequency, pair) => (pair < rotation.rotaryPairs ? frequency : 0));
  return { frequencies: rotary, magnitude: 1 };
}

function reciprocal(value: number): number {
  return f32(1 / value);
}
