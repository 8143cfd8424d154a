/** Runs the image encoder on one view at a time. It has an executor of its own, beside the text model's. */
import { activation, type Resource, ropeTable, spans } from "../../../../kernels/resources.ts";
import { ropeAngles } from "../../../../kernels/rotate/rotate.ts";
import { spansOf } from "../../../../kernels/shared/spans.ts";
import type { Place, Size, View, Vision } from "../../../../models/blocks/vision.ts";
import { dispatch } from "../../../checkpoint/weight-writer.ts";
import type { Binder } from "../../../gpu/pipelines.ts";
import type { BoundProgram } from "../../../runtime/executor.ts";
import type { Programs } from "../../../runtime/load.ts";
import { setUp, type Work, workOf } from "../../../runtime/work.ts";
import { Canvas } from "./canvas.ts";
import { type EncoderStage, type EncoderStages, VIEW } from "./encoder-stages.ts";

interface Parts extends Programs<EncoderStage>, Record<EncoderStage, BoundProgram> {
  readonly vision: Vision;
  readonly stages: EncoderStages;
  readonly canvas: Canvas;
  readonly cutPatches: Binder;
}

/** A view's tokens, across and down. */
export function blocksOf({ width, height }: Size, { patchSize, blockSize }: Vision): Size {
  const blockPixels = patchSize * blockSize;
  return { width: Math.floor(width / blockPixels), height: Math.floor(height / blockPixels) };
}

export class ImageEncoder {
  readonly canvas: Canvas;
  /** The encoder's outputs, with a row for each token of the last view. */
  readonly features: readonly GPUBuffer[];
  readonly #parts: Parts;

  static async bind(programs: Programs<EncoderStage>, vision: Vision, stages: EncoderStages) {
    const { executor, compiled } = programs;
    const { device, pipelines } = executor;
    const [[encode], [project], canvas, cutPatches] = await Promise.all([
      executor.bindStage(compiled.stages.encode),
      executor.bindStage(compiled.stages.project),
      Canvas.open(device, pipelines, vision.filter),
      pipelines.binderOf("patches", stages.pixels.kernel.shader, ["view", "image", "output"]),
    ]);
    const bound = { encode, project } as Record<EncoderStage, BoundProgram>;
    return new ImageEncoder({ ...programs, ...bound, vision, stages, canvas, cutPatches });
  }

  private constructor(parts: Parts) {
    const { executor, stages, project } = parts;
    this.#parts = parts;
    this.canvas = parts.canvas;
    this.features = stages.features.map((tensor) => executor.bufferOf(activation(tensor, project.target)));
  }

  flopsOf(tokenCount: number): number {
    const { encode, vision } = this.#parts;
    const step = { position: 0, tokens: tokenCount * vision.blockSize ** 2 };
    return encode.dispatches.reduce((sum, { cost }) => sum + (cost?.(step).flops ?? 0), 0);
  }

  /** The canvas must hold the image at the view's last size. */
  *encode(view: View): Generator<Work> {
    const { executor, vision, encode, project } = this.#parts;
    const blocks = blocksOf(view, vision);
    const tokenStep = { position: 0, tokens: blocks.width * blocks.height };
    const patchStep = { position: 0, tokens: tokenStep.tokens * vision.blockSize ** 2 };
    yield setUp(() => {
      executor.writeStep(patchStep);
      this.#writePlaces(blocks, patchStep.tokens);
      this.#cutPatches(view, blocks, patchStep.tokens);
    });
    yield* workOf(encode.dispatches, patchStep, this.#parts);
    yield setUp(() => executor.writeStep(tokenStep));
    yield* workOf(project.dispatches, tokenStep, this.#parts);
  }

  #cutPatches({ left, top, sizes }: View, blocks: Size, patchCount: number): void {
    const { executor, stages, encode, cutPatches } = this.#parts;
    const { tensor, kernel } = stages.pixels;
    executor.write(VIEW, Uint32Array.of(left, top, (sizes.at(-1) as Size).width, blocks.width));
    const buffers: Record<string, GPUBuffer> = {
      view: executor.bufferOf(VIEW),
      image: this.canvas.image,
      output: executor.bufferOf(activation(tensor, encode.target)),
    };
    const bound = cutPatches((name) => buffers[name] as GPUBuffer);
    dispatch(executor.device, bound, [kernel.workgroups, patchCount]);
  }

  /** Writes each patch's position inputs and RoPE angles, in the order in which patches.wgsl cuts the patches. */
  #writePlaces(blocks: Size, patchCount: number): void {
    const { executor, stages, encode, vision } = this.#parts;
    const { blockSize } = vision;
    const [width, height] = [blockSize * blocks.width, blockSize * blocks.height];
    const places = Array.from({ length: patchCount }, (_, patch): Place => {
      const block = Math.floor(patch / blockSize ** 2);
      const x = blockSize * (block % blocks.width) + (patch % blockSize);
      const y = blockSize * Math.floor(block / blocks.width) + (Math.floor(patch / blockSize) % blockSize);
      return { x, y, width, height };
    });
    executor.write(spans(encode.target) as Resource, spansOf([patchCount]));
    for (const [tensor, valueAt] of stages.values) {
      const quads = new Float32Array(4 * patchCount);
      for (const [patch, place] of places.entries()) quads[4 * patch] = valueAt(place);
      executor.write(activation(tensor, encode.target), quads);
    }
    for (const [rope, axes] of stages.ropes) {
      const positionOf = (patch: number, pair: number) => (places[patch] as Place)[axes[pair] ?? "x"];
      executor.write(ropeTable(rope, encode.target), ropeAngles(rope, patchCount, positionOf));
    }
  }
}
