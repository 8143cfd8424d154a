/**
 * Whisper: an encoder over a window of log-mel frames, and a decoder that attends to it. The graph holds the encoder
 * first, which ends by storing the keys and values of every decoder layer's cross attention.
 */
import type { Fields } from "../src/fields.ts";
import type { Cache, Graph, Scope, Scoring, Tensor, Weight } from "../src/graph/index.ts";
import { type DecoderConfig, readDecoder, tokenTables } from "./blocks/decoder.ts";
import { type FfnConfig, readFfn } from "./blocks/feed-forward.ts";
import { layerNorm, linear } from "./blocks/layers.ts";
import { LIMITS } from "./blocks/limits.ts";

const DEFAULTS = {
  vocab_size: 51_865,
  num_mel_bins: 80,
  d_model: 384,
  encoder_layers: 4,
  encoder_attention_heads: 6,
  encoder_ffn_dim: 1536,
  decoder_layers: 4,
  decoder_attention_heads: 6,
  decoder_ffn_dim: 1536,
  max_source_positions: 1500,
  max_target_positions: 448,
  activation_function: "gelu",
  tie_word_embeddings: true,
};

const ALIASES = {
  hidden_size: "d_model",
  num_hidden_layers: "decoder_layers",
  max_position_embeddings: "max_target_positions",
};

const EPSILON = 1e-5;
const TAPS = 3;
/** The second convolution's stride. */
const FRAMES_PER_POSITION = 2;
const MAX_MEL_BINS = 256;
/** Timestamps reach no further than 30 seconds. */
const MAX_SOURCE_POSITIONS = 1500;

interface Stack {
  layerCount: number;
  headSize: number;
  ffn: FfnConfig;
}

interface WhisperConfig extends DecoderConfig {
  melBins: number;
  sourcePositions: number;
  encoder: Stack;
  decoder: Stack;
}

export function readWhisper(file: Fields): WhisperConfig {
  const config = file.withDefaults(DEFAULTS).withAliases(ALIASES);
  const sizes = readDecoder(config);
  const readStack = (name: string): Stack => {
    const headsKey = `${name}_attention_heads`;
    const headSize = sizes.hiddenSize / config.count(headsKey, LIMITS.heads);
    if (!Number.isInteger(headSize)) throw config.invalid(headsKey, `a divisor of ${sizes.hiddenSize}`);
    const ffn = readFfn(config, { widthKey: `${name}_ffn_dim`, activationKey: "activation_function" });
    return { layerCount: config.count(`${name}_layers`, LIMITS.layers), headSize, ffn };
  };
  return {
    ...sizes,
    melBins: config.count("num_mel_bins", MAX_MEL_BINS),
    sourcePositions: config.count("max_source_positions", MAX_SOURCE_POSITIONS),
    encoder: readStack("encoder"),
    decoder: readStack("decoder"),
  };
}

export function whisper(g: Graph, config: WhisperConfig, root: Scope): Tensor {
  const { hiddenSize: width, sourcePositions, encoder, decoder } = config;
  // A checkpoint of WhisperModel has no prefix.
  const model = root.has("decoder.layer_norm.weight") ? root : root.at("model");
  const [encoding, decoding] = [model.at("encoder"), model.at("decoder")];
  const norm = (x: Tensor, scope: Scope) => layerNorm(g, x, scope, EPSILON);
  const project = (x: Tensor, scope: Scope) => linear(g, x, scope, { width, bias: true });
  const keyOf = (x: Tensor, attention: Scope) => linear(g, x, attention.at("k_proj"), { width });
  // These small weights hold all that the model knows of time, so they are never quantised.
  const exact = (weight: Weight) => ({ ...weight, exact: true });
  const addPositions = (x: Tensor, scope: Scope, count: number) =>
    g.add(x, g.embedPositions(exact(scope.at("embed_positions").weight(count, width))));

  function convolve(x: Tensor, scope: Scope, stride: number): Tensor {
    const extent = { experts: 1, rows: width, columns: TAPS * x.width };
    const weight = exact(scope.reshaped("weight", [[width, x.width, TAPS]], extent));
    return g.activate(
      g.linear(g.unfold(x, { taps: TAPS, stride }), weight, { bias: scope.bias(width) }),
      "gelu",
    );
  }

  function selfAttention(x: Tensor, layer: Scope, options: Scoring & { headSize: number }): Tensor {
    const [normed, scope] = [norm(x, layer.at("self_attn_layer_norm")), layer.at("self_attn")];
    const query = project(normed, scope.at("q_proj"));
    const [key, value] = [keyOf(normed, scope), project(normed, scope.at("v_proj"))];
    const attended = g.attention({ query, key, value, floatScores: true, ...options });
    return g.add(x, project(attended, scope.at("out_proj")));
  }

  function crossAttention(x: Tensor, layer: Scope, cache: Cache): Tensor {
    const query = project(norm(x, layer.at("encoder_attn_layer_norm")), layer.at("encoder_attn.q_proj"));
    return g.add(x, project(g.crossAttention(query, cache), layer.at("encoder_attn.out_proj")));
  }

  function feedForward(x: Tensor, layer: Scope, ffn: FfnConfig): Tensor {
    const normed = norm(x, layer.at("final_layer_norm"));
    const hidden = linear(g, normed, layer.at("fc1"), { width: ffn.width, bias: true });
    return g.add(x, project(g.activate(hidden, ffn.activation), layer.at("fc2")));
  }

  const frames = g.input(config.melBins, FRAMES_PER_POSITION);
  let audio = convolve(convolve(frames, encoding.at("conv1"), 1), encoding.at("conv2"), FRAMES_PER_POSITION);
  audio = addPositions(audio, encoding, sourcePositions);
  for (const layer of encoding.layers(encoder.layerCount)) {
    audio = selfAttention(audio, layer, { headSize: encoder.headSize, bidirectional: true });
    audio = feedForward(audio, layer, encoder.ffn);
  }
  const layers = decoding.layers(decoder.layerCount).map((layer) => {
    // A norm for each layer keeps the compiler from joining all layers' projections, whose output could take 490 MB.
    const [encoded, scope] = [norm(audio, encoding.at("layer_norm")), layer.at("encoder_attn")];
    const sizes = { headSize: decoder.headSize, crossLength: sourcePositions };
    return { layer, cache: g.storeCross(keyOf(encoded, scope), project(encoded, scope.at("v_proj")), sizes) };
  });

  const { embedding, head } = tokenTables(decoding.at("embed_tokens"), root.at("proj_out"), config);
  let x = addPositions(g.embed(embedding), decoding, config.maxPositions);
  for (const { layer, cache } of layers) {
    x = selfAttention(x, layer, { headSize: decoder.headSize });
    x = feedForward(crossAttention(x, layer, cache), layer, decoder.ffn);
  }
  return g.linear(norm(x, decoding.at("layer_norm")), head);
}
