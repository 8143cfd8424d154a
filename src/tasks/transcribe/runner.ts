/** Whisper on a device: the spectrogram and the encoder, beside the generation loop that runs its decoder. */
import { CROSS_SLOTS } from "../../../kernels/resources.ts";
import { type MelKernel, SILENCE } from "../../../kernels/speech/mel.ts";
import type { TimestampKernel } from "../../../kernels/speech/timestamps.ts";
import { Pool, type Unit } from "../../generation/pool.ts";
import type { Runner } from "../../generation/runner.ts";
import type { GenerationRequest } from "../../generation/types.ts";
import { readOnce } from "../../gpu/readback.ts";
import { type BoundProgram, type Dispatch, recordPass } from "../../runtime/executor.ts";
import type { ModelProfile } from "../../runtime/info.ts";
import { timeKernels } from "../../runtime/kernel-times.ts";
import { SubmissionQueue } from "../../runtime/submission-queue.ts";
import { setUp, slicesOf, type Work, workOf } from "../../runtime/work.ts";
import type { AudioWindow } from "./windows.ts";

/** Whisper keeps 80 dB below the loudest band of the whole recording. */
const DYNAMIC_RANGE = 8;

/** The decoder, attending to one encoded window. */
export interface WindowDecoder {
  logits(ids: readonly number[], signal?: AbortSignal): Promise<Float32Array>;
  /** Applies the timestamp rules to the logits. Log-probabilities are taken after those rules. */
  generate(request: GenerationRequest): Promise<void>;
  /** Frees the window's slot. */
  release(): void;
}

export interface SpeechPrograms {
  readonly generator: Runner;
  readonly encoder: BoundProgram;
  readonly mel: MelKernel;
  readonly melDispatches: readonly Dispatch[];
  readonly timestamps: TimestampKernel;
  readonly windowFrames: number;
}

export class SpeechRunner {
  readonly #programs: SpeechPrograms;
  readonly #slots: Pool;

  constructor(programs: SpeechPrograms) {
    this.#programs = programs;
    this.#slots = new Pool({ name: CROSS_SLOTS, capacity: 1, limit: 1 });
  }

  /** The highest log10 of power in a window's spectrogram. It may run beside decoding, but not beside `encode`. */
  async peakOf(window: AudioWindow): Promise<number> {
    const { generator, mel } = this.#programs;
    const { device, bufferOf } = generator.programs.executor;
    const peak = bufferOf(mel.buffers.peak);
    const contents = await readOnce(device, peak, (commands) => {
      commands.clearBuffer(peak);
      this.#recordMel(commands, window, { least: SILENCE, frames: window.frames });
    });
    return SILENCE + new DataView(contents).getFloat32(0, true);
  }

  /** Needs the GPU to itself. It gives undefined if every slot holds another window. `peak` is the recording's. */
  async encode(window: AudioWindow, peak: number, signal?: AbortSignal): Promise<WindowDecoder | undefined> {
    const { generator } = this.#programs;
    const { executor, pacer } = generator.programs;
    await generator.standAside();
    const slot = await this.#takeSlot();
    if (!slot) return undefined;
    generator.memory.cache.invalidate(slot.index);
    const queue = new SubmissionQueue(executor.device, pacer);
    try {
      await queue.submit(slicesOf(this.#work(window, peak, slot.index), pacer), { signal });
      await queue.finishAll();
    } catch (error) {
      this.#slots.drop(slot);
      throw error;
    }
    return this.#decoderOf(slot);
  }

  /** The encoder takes the place of prefill, which is only a few tokens here. */
  async profile(signal?: AbortSignal): Promise<ModelProfile> {
    const { generator, encoder } = this.#programs;
    const { executor, pacer } = generator.programs;
    const { decode } = await generator.profile(signal);
    const step = { position: 0, tokens: encoder.target.tokens };
    executor.writeStep(step);
    const timing = { step, roundTripMs: pacer.roundTripMs, signal };
    return { prefill: await timeKernels(executor, encoder.dispatches, timing), decode };
  }

  /** If the GPU has no room for another slot, windows share those that there are, until all are free again. */
  async #takeSlot(): Promise<Unit | undefined> {
    const { memory, programs } = this.#programs.generator;
    const slots = this.#slots;
    if (slots.inUse === 0) slots.limit = programs.capacity.get("sequences") ?? 1;
    const growth = slots.growthFor(1);
    if (growth) await memory.grow(growth);
    return slots.available > 0 ? slots.take() : undefined;
  }

  *#work(window: AudioWindow, peak: number, slot: number): Generator<Work> {
    const { generator, encoder, windowFrames } = this.#programs;
    const { executor } = generator.programs;
    const step = { position: 0, tokens: encoder.target.tokens };
    yield setUp(() => {
      executor.writeStep({ ...step, state: slot });
      executor.device.submit((commands) =>
        this.#recordMel(commands, window, { least: peak - DYNAMIC_RANGE, frames: windowFrames }),
      );
    });
    yield* workOf(encoder.dispatches, step, generator.programs);
  }

  #recordMel(
    commands: GPUCommandEncoder,
    window: AudioWindow,
    { least, frames }: { least: number; frames: number },
  ): void {
    const { generator, mel, melDispatches } = this.#programs;
    const { executor } = generator.programs;
    executor.write(mel.buffers.samples, window.samples);
    executor.write(mel.buffers.window, Uint32Array.of(window.frames));
    executor.write(mel.buffers.window, Float32Array.of(least), 4);
    recordPass(commands, melDispatches, [{ position: 0, tokens: frames }]);
  }

  #decoderOf(slot: Unit): WindowDecoder {
    const { generator, timestamps } = this.#programs;
    const { transcripts } = timestamps.buffers;
    return {
      logits: (ids, signal) => generator.logits(ids, signal, slot.index),
      generate(request) {
        const promptLength = Uint32Array.of(request.prompt.length);
        generator.programs.executor.write(transcripts, promptLength, slot.index * transcripts.bytes);
        return generator.generate({ ...request, crossSlot: slot.index });
      },
      release: () => this.#slots.drop(slot),
    };
  }
}
