/** Loads the image encoder beside a text model that is running. */
import { keyOf } from "../../../../kernels/resources.ts";
import type { Vision } from "../../../../models/blocks/vision.ts";
import { readVision } from "../../../../models/vision.ts";
import type { Checkpoint } from "../../../checkpoint/types.ts";
import { planReads } from "../../../checkpoint/upload-plan.ts";
import { bytesOf, type Compiled, compile } from "../../../compiler/compile.ts";
import { hasCode, ShaderLMError } from "../../../error.ts";
import { anObject, Fields } from "../../../fields.ts";
import type { Runner } from "../../../generation/runner.ts";
import { type Capabilities, NO_OPTIONAL_FEATURES } from "../../../gpu/capabilities.ts";
import { type Operation, Scope } from "../../../graph/index.ts";
import { Executor } from "../../../runtime/executor.ts";
import { loadWorkload, type Workload } from "../../../runtime/load.ts";
import { needsSelfTest, testKernels, withSelfTest } from "../../../runtime/self-test.ts";
import type { TextFiles } from "../../../text/files.ts";
import { progressReporter } from "../../progress.ts";
import type { Model, VisionPlan } from "../../task.ts";
import { ImageEncoder } from "./encoder.ts";
import { type EncoderStage, type EncoderStages, encoderStages } from "./encoder-stages.ts";
import { checkSizes, makeRoom, minChunkTokensOf } from "./memory.ts";
import { ImagePrefill } from "./prefill.ts";
import { type PrefillStage, prefillStage } from "./prefill-stage.ts";

export interface TextModel {
  readonly model: Model;
  readonly operations: readonly Operation[];
  readonly contextLength: number;
}

/** What the files say of the encoder. No weight has been read. */
interface VisionModel {
  readonly vision: Vision;
  readonly stages: EncoderStages;
  readonly checkpoint: Checkpoint;
}

async function readVisionModel({ model, operations, contextLength }: TextModel): Promise<VisionModel> {
  const projector = await model.projector?.open();
  const { files } = projector ?? model;
  const values = (await files.readJson("config.json")) ?? {};
  const { checkpoint, catalogOf } = projector ? await projector.readTensors(values) : model;
  const vision = await readVision({
    config: new Fields(values, "config.json"),
    processor: await readImageProcessor(files),
    root: new Scope(catalogOf(checkpoint)),
    contextLength,
    hiddenSize: operations.find(({ kind }) => kind === "embed")?.output.width ?? 0,
  });
  return { vision, stages: encoderStages(vision), checkpoint };
}

/** transformers 5 keeps the image processor's settings inside the processor's, and looks there first. */
async function readImageProcessor(files: TextFiles): Promise<Fields> {
  const [whole, own] = ["processor_config.json", "preprocessor_config.json"];
  const processor = new Fields((await files.readJson(whole)) ?? {}, whole);
  if (processor.optional("image_processor", anObject)) return processor.section("image_processor");
  const values = await files.readJson(own);
  if (values) return new Fields(values, own);
  const message = `${files.name} has no ${own}, which says how to prepare an image. Copy it from the original model.`;
  throw new ShaderLMError("invalid-file", message);
}

/**
 * Four bits would cost an encoder much accuracy and save little memory, so it takes eight unless the text model
 * is left as stored.
 */
function compileEncoder({ stages }: VisionModel, text: Compiled, features?: Partial<Capabilities>) {
  const { contextLength } = stages.graphs;
  return compile(stages.graphs, {
    capabilities: { ...text.options.capabilities, ...features },
    quantization: text.options.quantization === "none" ? "none" : "q8",
    contextLength,
    chunkTokens: contextLength,
  });
}

const gpuBytesOf = (encoder: Compiled, { resources }: PrefillStage) =>
  resources.reduce((sum, { bytes }) => sum + bytes, bytesOf(encoder));

export async function planVision(text: TextModel): Promise<VisionPlan> {
  const visionModel = await readVisionModel(text);
  const { vision, stages, checkpoint } = visionModel;
  return {
    minChunkTokens: minChunkTokensOf(vision, text.contextLength),
    gpuBytes: (compiled) =>
      gpuBytesOf(
        compileEncoder(visionModel, compiled),
        prefillStage({ ...text, compiled }, vision, stages.features.length),
      ),
    reads(compiled) {
      const encoder = compileEncoder(visionModel, compiled);
      checkSizes(vision, { text: compiled, encoder });
      return planReads(encoder.resources, checkpoint);
    },
  };
}

export async function loadImagePrefill(
  text: TextModel,
  runner: Runner,
): Promise<{ vision: Vision; prefill: ImagePrefill }> {
  const { source, onEvent, onWarning } = text.model;
  const { programs } = runner;
  const progress = progressReporter(source.download, (event) => onEvent?.({ ...event, part: "vision" }));
  try {
    await source.download?.resume?.();
    const visionModel = await readVisionModel(text);
    const { vision, stages } = visionModel;
    const stage = prefillStage({ ...text, ...programs }, vision, stages.features.length);
    const load = (features?: Partial<Capabilities>) =>
      loadOnto(runner, { ...visionModel, stage, source, features, onProgress: progress.report });
    const prefill = await load().catch(async (error) => {
      if (!hasCode(error, "gpu-error")) throw error;
      const plain = await load(NO_OPTIONAL_FEATURES);
      const message = `The image encoder's fastest kernels fail on this GPU, so slower ones are used. ${error.message}`;
      onWarning?.({ code: "kernel-fallback", message });
      return plain;
    });
    return { vision, prefill };
  } finally {
    progress.stop();
    source.close?.();
  }
}

interface Attempt extends VisionModel, Pick<Model, "source"> {
  readonly stage: PrefillStage;
  readonly features: Partial<Capabilities> | undefined;
  onProgress(loadedBytes: number, totalBytes: number): void;
}

/** An attempt that fails leaves nothing on the GPU. */
async function loadOnto(runner: Runner, attempt: Attempt): Promise<ImagePrefill> {
  const { vision, stages, stage, source, onProgress } = attempt;
  const text = runner.programs;
  const { device, pipelines } = text.executor;
  const compiled = compileEncoder(attempt, text.compiled, attempt.features);
  checkSizes(vision, { text: text.compiled, encoder: compiled });
  const giveBack = makeRoom(runner, gpuBytesOf(compiled, stage));
  const executor = new Executor(device, undefined, pipelines);
  const workload: Workload<EncoderStage, ImageEncoder> = {
    graphs: stages.graphs,
    weights: attempt,
    createRunner: (programs) => ImageEncoder.bind(programs, vision, stages),
  };
  const failure = new AbortController();
  const isTested = needsSelfTest(device);
  // Only attention differs from plain prefill, so only it needs a self-test.
  const attentions = stage.programs.map(({ target, launches }) => ({
    target,
    launches: launches.filter(({ operation }) => operation && "cache" in operation),
  }));
  const binding = device
    .checked(() => stage.resources.map(text.executor.bufferOf))
    .then(() => text.executor.bindStage(stage.programs));
  const loading = loadWorkload(
    isTested ? withSelfTest(workload) : workload,
    { compiled, executor, pacer: text.pacer },
    { signal: failure.signal, onProgress },
  );
  try {
    const [bound, encoder] = await Promise.all([binding, loading, isTested && testKernels(text, attentions)]);
    await source.download?.finish?.();
    return new ImagePrefill({ ...text, vision, encoder, stage, bound });
  } catch (error) {
    failure.abort(error);
    const [bound] = await Promise.allSettled([binding, loading]);
    if (bound.status === "fulfilled")
      text.executor.unbind(bound.value.flatMap(({ dispatches }) => dispatches));
    text.executor.destroy(stage.resources.map(keyOf));
    executor.destroy();
    giveBack();
    throw error;
  }
}
