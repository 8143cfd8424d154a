/** What a Whisper checkpoint says outside config.json's sizes: its control tokens, and how its audio is prepared. */
import { FRAME_SAMPLES, HOP_SAMPLES } from "../../../kernels/speech/mel.ts";
import type { TimestampRules } from "../../../kernels/speech/timestamps.ts";
import { aBoolean, aString, Fields, integerFrom, type Rule, rule } from "../../fields.ts";
import type { Model } from "../task.ts";
import { SAMPLE_RATE } from "./audio/recording.ts";

/** The timestamp tokens, 0.00 to 30.00 s, which end every Whisper's vocabulary. */
const TIMESTAMPS = 1501;
/** The English-only vocabulary has one token fewer. */
const MULTILINGUAL_VOCABULARY = 51_865;

export interface SpeechSettings extends TimestampRules {
  readonly startToken: number;
  readonly isMultilingual: boolean;
  /** What a fine-tune is fixed to: a spelling of the language, or its token. */
  readonly language: string | number | undefined;
}

/** transformers also takes a list, for several end tokens or for a batch's languages. */
const orListOfOne = <Value>({ expected, accepts }: Rule<Value>) =>
  rule<Value | [Value]>(expected, (value) =>
    accepts(Array.isArray(value) && value.length === 1 ? value[0] : value),
  );

export async function readSpeechSettings(model: Model, vocabularySize: number): Promise<SpeechSettings> {
  const [generation] = await Promise.all([
    model.files.readJson("generation_config.json"),
    checkFeatures(model),
  ]);
  const own = new Fields(generation ?? {}, "generation_config.json");
  const holderOf = (key: string) => (own.has(key) ? own : model.config);
  const aToken = integerFrom(0, vocabularySize - 1);
  const tokenAt = (key: string) => Number(holderOf(key).required(key, orListOfOne(aToken)));
  const noTimestamps = own
    .withDefaults({ no_timestamps_token_id: vocabularySize - TIMESTAMPS - 1 })
    .count("no_timestamps_token_id", vocabularySize - 2);
  const suppressed = holderOf("suppress_tokens").list("suppress_tokens", (ids, index) =>
    ids.required(index, integerFrom(-1)),
  );
  const forced = own.list("forced_decoder_ids", (pairs, index) =>
    pairs.list(index, (pair, at) => pair.optional(at, aToken)),
  );
  return {
    vocabularySize,
    startToken: tokenAt("decoder_start_token_id"),
    endToken: tokenAt("eos_token_id"),
    firstTimestamp: noTimestamps + 1,
    maxFirstTime: own.optional("max_initial_timestamp_index", aToken) ?? vocabularySize,
    suppressed: [...new Set([noTimestamps, ...suppressed.filter(aToken.accepts)])],
    isMultilingual: own.optional("is_multilingual", aBoolean) ?? vocabularySize >= MULTILINGUAL_VOCABULARY,
    language:
      own.optional("language", orListOfOne(aString))?.toString() ??
      forced.find(([position]) => position === 1)?.[1],
  };
}

/** The mel kernel has one sample rate and one size of frame. */
async function checkFeatures({ files }: Model): Promise<void> {
  const saved = await files.readJson("preprocessor_config.json");
  const features = saved
    ? new Fields(saved, "preprocessor_config.json")
    : new Fields((await files.readJson("processor_config.json")) ?? {}, "processor_config.json").section(
        "feature_extractor",
      );
  const expected = { sampling_rate: SAMPLE_RATE, n_fft: FRAME_SAMPLES, hop_length: HOP_SAMPLES };
  for (const [key, value] of Object.entries(expected))
    if (features.has(key) && !features.is(key, value))
      throw features.unsupported(key, `only ${value} is supported`);
}
