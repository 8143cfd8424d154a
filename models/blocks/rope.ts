/**
 * Rotary frequencies. An angle is a frequency times the position, so a last-bit difference grows with
 * the context: each step here rounds to float32 where PyTorch's does.
 */
import type { Rope } from "../../src/graph/index.ts";
import { type Config, LIMITS } from "./config.ts";

const f32 = Math.fround;
const DEFAULT_THETA = 10_000;

/** The unscaled rotation that each kind starts from. */
interface Rotation {
  theta: number;
  /** Positions per radian for each pair of a head's elements. */
  periods: number[];
  /** The length that the model was first trained on, before its context was stretched. */
  trainedPositions: number;
  maxPositions: number;
}

const KINDS = { default: unscaled, linear, llama3, yarn };

export interface RopeSource {
  /** The object with `rope_type` and its settings. */
  parameters: Config;
  /** The key beside that object in which transformers 4 keeps the base. */
  thetaKey: string;
}

/** Reads transformers 5's `rope_parameters`, or 4's `rope_scaling` and `rope_theta`. */
export function readRope(config: Config, headSize: number, source = ropeSource(config)): Rope {
  const { parameters, thetaKey } = source;
  for (const holder of [parameters, config]) {
    if (holder.has("partial_rotary_factor") && holder.positive("partial_rotary_factor") !== 1) {
      throw holder.unsupported("partial_rotary_factor", "only whole heads can be rotated");
    }
  }

  const [holder, key] = parameters.has("rope_theta") ? [parameters, "rope_theta"] : [config, thetaKey];
  const theta = holder.withDefaults({ [key]: DEFAULT_THETA }).positive(key);
  if (theta <= 1) throw holder.invalid(key, "above 1");
  const periods = Array.from({ length: headSize / 2 }, (_, pair) =>
    f32(f32(theta) ** f32((2 * pair) / headSize)),
  );
  const maxPositions = config.count("max_position_embeddings", LIMITS.positions);
  const trainedKey = "original_max_position_embeddings";
  const trainedPositions =
    [config, parameters].find((holder) => holder.has(trainedKey))?.count(trainedKey, LIMITS.positions) ??
    maxPositions;

  const kindKey = ["rope_type", "type"].find((name) => parameters.has(name));
  if (!kindKey && parameters.has("factor")) throw parameters.invalid("rope_type", "given with a factor");
  const scale = kindKey ? parameters.choice(kindKey, KINDS) : unscaled;
  return scale(parameters, { theta, periods, trainedPositions, maxPositions });
}

function ropeSource(config: Config): RopeSource {
  const key = config.section("rope_scaling").isEmpty ? "rope_parameters" : "rope_scaling";
  const parameters = config.section(key);
  if (parameters.has("full_attention") || parameters.has("sliding_attention")) {
    throw config.unsupported(key, "this architecture has one rotation for all its layers");
  }
  return { parameters, thetaKey: "rope_theta" };
}

function unscaled(_: Config, { periods }: Rotation): Rope {
  return { frequencies: periods.map(reciprocal), magnitude: 1 };
}

/** Slows every pair alike. */
function linear(parameters: Config, { periods }: Rotation): Rope {
  const factor = f32(parameters.positive("factor"));
  return { frequencies: periods.map((period) => f32(reciprocal(period) / factor)), magnitude: 1 };
}

/** Slows the pairs that turned few times in training, keeps the fast ones, and blends those between. */
function llama3(parameters: Config, { periods, trainedPositions }: Rotation): Rope {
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

/** Like llama3, but blends by the pair's index, and sharpens attention to make up for the longer context. */
function yarn(parameters: Config, { theta, periods, trainedPositions, maxPositions }: Rotation): Rope {
  const factor = parameters.has("factor") ? parameters.positive("factor") : maxPositions / trainedPositions;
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

function reciprocal(value: number): number {
  return f32(1 / value);
}
