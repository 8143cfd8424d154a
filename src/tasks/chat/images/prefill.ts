/**
 * Reads the chunks of a prompt that come before the end of its last image. A view is encoded when a chunk reaches it, so
 * one that the prefix cache holds is never encoded, and other requests decode in between.
 */
import type { Step } from "../../../../kernels/launch.ts";
import { activation, imageEnds, ropeTable, tensorBytes, tokenIds } from "../../../../kernels/resources.ts";
import { ropeAngles } from "../../../../kernels/rotate/rotate.ts";
import type { Size, Vision } from "../../../../models/blocks/vision.ts";
import type { PromptImages } from "../../../generation/types.ts";
import type { Tensor } from "../../../graph/index.ts";
import type { ImageFile, Pixels, PlacedImage } from "../../../protocol/images.ts";
import type { BoundProgram, BoundStage } from "../../../runtime/executor.ts";
import type { Programs } from "../../../runtime/load.ts";
import { programFor } from "../../../runtime/submission-queue.ts";
import { setUp, slicesOf, type Work, workOf } from "../../../runtime/work.ts";
import type { ImageEncoder } from "./encoder.ts";
import type { PrefillStage } from "./prefill-stage.ts";
import { type ImageSpan, keysOf, ropePlaceOf, spansOfImages } from "./spans.ts";

/** The images of a chunk are all decoded before it starts, so it ends once they have this many pixels. */
const MAX_CHUNK_PIXELS = 2 ** 25;

interface Parts extends Programs<string> {
  readonly vision: Vision;
  readonly encoder: ImageEncoder;
  readonly stage: PrefillStage;
  readonly bound: BoundStage;
}

interface Prompt {
  readonly ids: readonly number[];
  readonly spans: readonly ImageSpan[];
}

export class ImagePrefill {
  readonly #parts: Parts;
  /** The view that the encoder and its canvas hold, from the last chunk of this run. */
  #last: { run: object; span: ImageSpan } | undefined;
  /** The spans of the prompt that last used the canvas, even if its chunk was abandoned. */
  #canvasOwner: readonly ImageSpan[] | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  imagesOf(
    ids: readonly number[],
    images: readonly PlacedImage[],
    pixelsOf: (file: ImageFile) => Promise<Pixels>,
  ): PromptImages & { release(): void } {
    const spans = spansOfImages(images, this.#parts.vision);
    const { end = 0, lagAfter = 0 } = spans.at(-1) ?? {};
    const read = async (step: Step, run: object) => {
      const held = this.#last?.run === run ? this.#last.span : undefined;
      this.#last = undefined;
      this.#canvasOwner = spans;
      const pixels = new Map<PlacedImage, Pixels>();
      for (const { image } of within(step, spans))
        if (image !== held?.image && !pixels.has(image)) pixels.set(image, await pixelsOf(image.file));
      return slicesOf(this.#work({ ids, spans }, step, { run, held, pixels }), this.#parts.pacer);
    };
    return {
      keys: keysOf(ids, spans),
      ropeLag: lagAfter,
      fit: (step) => this.#fit(step, spans),
      slicesOf: (step, run) => (step.position < end ? read(step, run) : undefined),
      release: () => {
        if (this.#canvasOwner !== spans) return;
        [this.#last, this.#canvasOwner] = [undefined, undefined];
        this.#parts.encoder.canvas.clear();
      },
    };
  }

  /**
   * Shortens a chunk to few views on a slow GPU, since new prompts wait for it. It never splits a view whose
   * tokens see each other.
   */
  #fit(step: Step, spans: readonly ImageSpan[]): Step {
    const { encoder, pacer, vision } = this.#parts;
    const { position } = step;
    const endingAt = (end: number) => ({ position, tokens: end - position });
    let [flops, pixels] = [0, 0];
    for (const [index, { image, start, end }] of within(step, spans).entries()) {
      flops += encoder.flopsOf(end - start);
      if (index === 0 || start === image.starts[0]) pixels += image.size.width * image.size.height;
      const isFull = flops > pacer.chunkLimit() || (pixels > MAX_CHUNK_PIXELS && start === image.starts[0]);
      if (index > 0 && isFull) return endingAt(start);
      if (vision.seesWholeImages && end > position + step.tokens)
        return endingAt(start > position ? start : end);
    }
    return step;
  }

  *#work(
    prompt: Prompt,
    step: Step,
    { run, held, pixels }: { run: object; held?: ImageSpan; pixels: ReadonlyMap<PlacedImage, Pixels> },
  ): Generator<Work> {
    const { encoder, bound } = this.#parts;
    let last = held;
    yield setUp(() => this.#writeInputs(prompt, step));
    for (const span of within(step, prompt.spans)) {
      if (span !== last) yield* this.#encode(span, { previous: last, pixels: pixels.get(span.image) });
      if (span.start === span.image.starts.at(-1)) yield setUp(() => encoder.canvas.clear());
      yield setUp(() => this.#copyFeatures(span, step));
      last = span;
    }
    yield* workOf(programFor(bound, step), step, this.#parts);
    yield setUp(() => {
      this.#last = last && { run, span: last };
    });
  }

  /** Each view's list of sizes extends that of the view before, so the canvas takes only the remaining resizes. */
  *#encode(
    { image, view }: ImageSpan,
    { previous, pixels }: { previous?: ImageSpan; pixels?: Pixels },
  ): Generator<Work> {
    const { encoder } = this.#parts;
    const { sizes } = view;
    const isDrawn = previous?.image === image;
    if (!isDrawn) yield* encoder.canvas.draw(pixels as Pixels, sizes[0] as Size);
    for (let next = isDrawn ? previous.view.sizes.length : 1; next < sizes.length; next++)
      yield* encoder.canvas.resize(sizes[next - 1] as Size, sizes[next] as Size);
    yield* encoder.encode(view);
  }

  #writeInputs({ ids, spans }: Prompt, step: Step): void {
    const { executor, compiled, stage, bound, vision } = this.#parts;
    const { position, tokens } = step;
    const { target } = bound.at(-1) as BoundProgram;
    const embedded = Uint32Array.from(ids.slice(position, position + tokens));
    const isText = new Float32Array(4 * tokens).fill(1);
    const ends = new Uint32Array(tokens);
    for (const { start, end } of within(step, spans)) {
      const [from, to] = [Math.max(start - position, 0), end - position];
      embedded.fill(vision.embeddedId ?? 0, from, to);
      isText.fill(0, 4 * from, 4 * to);
      ends.fill(end - 1, from, to);
    }
    executor.write(tokenIds(compiled.options), embedded);
    executor.write(activation(stage.isText, target), isText);
    if (vision.seesWholeImages) executor.write(imageEnds(target), ends);
    const { ropeAxisOf } = vision;
    if (stage.rope && ropeAxisOf) {
      const places = Array.from({ length: tokens }, (_, row) => ropePlaceOf(position + row, spans));
      const axes = stage.rope.frequencies.map((_, pair) => ropeAxisOf(pair));
      const positionOf = (row: number, pair: number) => places[row]?.[axes[pair] ?? "time"] ?? 0;
      executor.write(ropeTable(stage.rope, target), ropeAngles(stage.rope, tokens, positionOf));
    }
    executor.device.submit((commands) => {
      for (const feature of stage.features)
        commands.clearBuffer(this.#bufferOf(feature), 0, tensorBytes(feature, tokens));
    });
  }

  #copyFeatures({ start, end }: ImageSpan, { position, tokens }: Step): void {
    const { executor, stage, encoder } = this.#parts;
    const [from, to] = [Math.max(start, position), Math.min(end, position + tokens)];
    executor.device.submit((commands) => {
      for (const [index, feature] of stage.features.entries()) {
        const bytes = (rows: number) => tensorBytes(feature, rows);
        const source = encoder.features[index] as GPUBuffer;
        commands.copyBufferToBuffer(
          source,
          bytes(from - start),
          this.#bufferOf(feature),
          bytes(from - position),
          bytes(to - from),
        );
      }
    });
  }

  #bufferOf(tensor: Tensor): GPUBuffer {
    const { executor, bound } = this.#parts;
    return executor.bufferOf(activation(tensor, (bound.at(-1) as BoundProgram).target));
  }
}

const within = ({ position, tokens }: Step, spans: readonly ImageSpan[]) =>
  spans.filter(({ start, end }) => start < position + tokens && end > position);
