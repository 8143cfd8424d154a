/** The task of a speech model: an encoder stage, and a decoder that generates as a language model does. */
import { KEY_TILE, type Resource, spans, state, tensorBytes } from "../../../kernels/resources.ts";
import { spansOf } from "../../../kernels/shared/spans.ts";
import { melKernel } from "../../../kernels/speech/mel.ts";
import { timestampKernel } from "../../../kernels/speech/timestamps.ts";
import { resourcesOf, type Stage } from "../../compiler/compile.ts";
import { anArray } from "../../fields.ts";
import { type GenerationStage, generationStages } from "../../generation/stages.ts";
import type { Operation, StoreHeads } from "../../graph/operations.ts";
import type { BoundProgram } from "../../runtime/executor.ts";
import { chooseContextLength, type Model, type Task } from "../task.ts";
import { SpeechRunner } from "./runner.ts";
import { testCrossAttention } from "./self-test.ts";
import { readSpeechSettings } from "./settings.ts";
import { transcribe } from "./transcribe.ts";

const storesCross = (operation: Operation): operation is StoreHeads =>
  operation.kind === "storeHeads" && operation.cache.crossLength !== undefined;

export async function transcribeTask(model: Model): Promise<Task<GenerationStage | "encode", SpeechRunner>> {
  const { source, checkpoint, config } = model;
  if (/Classification|CausalLM/.test(`${config.optional("architectures", anArray)}`))
    throw config.unsupported(
      "architectures",
      "only a Whisper with both its encoder and its decoder runs",
      "unsupported-architecture",
    );
  const { architecture, maxPositions, operations, output: logits } = model.trace(checkpoint);
  const contextLength = chooseContextLength(model, { usual: maxPositions, most: maxPositions });
  const settings = await readSpeechSettings(model, logits.width);

  // The encoder begins with the spectrogram, and ends with the last layer's keys and values of cross attention.
  const frames = (operations[0] as Operation).output;
  const last = operations.findLast(storesCross) as StoreHeads;
  const decoderStart = operations.indexOf(last) + 1;
  const positions = last.cache.crossLength as number;
  const windowFrames = positions * frames.rowsPerToken;
  const spectrogram = state("spectrogram", tensorBytes(frames, positions));
  const encode: Stage = {
    operations: operations.slice(0, decoderStart),
    pinned: new Map([[frames, spectrogram.name]]),
    outputs: [],
    tokens: positions,
    contextLength: positions,
    packed: true,
  };
  const mel = melKernel({ frames: windowFrames, bands: frames.width }, spectrogram);
  const timestamps = timestampKernel(settings, contextLength);
  const decoder = { operations: operations.slice(decoderStart), logits };
  const generation = generationStages(decoder, contextLength, timestamps.launchOn);

  return {
    description: "a speech model",
    architecture,
    capabilities: ["transcribe"],
    vocabularySize: logits.width,
    weights: { source, checkpoint },
    graphs: {
      stages: { ...generation.graphs.stages, encode },
      contextLength,
      // Most prompts are three tokens, so one short program serves all.
      maxChunkTokens: KEY_TILE,
      runnerBuffers: (compiled) => [
        ...generation.graphs.runnerBuffers(compiled),
        ...resourcesOf([mel.launch]),
      ],
    },
    async testRunner(programs) {
      await Promise.all([generation.testRunner?.(programs), testCrossAttention(programs)]);
    },
    async createRunner(programs) {
      const { compiled, executor, limits } = programs;
      const [generator, stage, melDispatches] = await Promise.all([
        // The rules of timestamps follow one token a step, and a transcript seldom repeats itself.
        generation.createRunner({ ...programs, limits: { ...limits, speculation: false } }),
        executor.bindStage(compiled.stages.encode),
        executor.bind([mel.launch]),
      ]);
      const encoder = stage[0] as BoundProgram;
      executor.write(spans(encoder.target) as Resource, spansOf([positions]));
      executor.write(mel.buffers.tables, mel.tables());
      executor.write(timestamps.buffers.suppressed, Uint32Array.from(settings.suppressed));
      return new SpeechRunner({ generator, encoder, mel, melDispatches, timestamps, windowFrames });
    },
    async createHandlers({ text: { tokenizer }, ...turns }) {
      const speech = { ...settings, ...turns, tokenizer, contextLength, windowFrames };
      return {
        transcribe: (job, context) => transcribe(speech, job, context),
        profile: (_, { signal }) => turns.inTurn((runner) => runner.profile(signal), signal),
      };
    },
  };
}
