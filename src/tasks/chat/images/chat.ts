/** What the chat task does for a request with images. All of this folder is fetched at the first one. */
import type { Vision } from "../../../../models/blocks/vision.ts";
import { ShaderLMError } from "../../../error.ts";
import type { Runner } from "../../../generation/runner.ts";
import type { TokenGenerator } from "../../../generation/types.ts";
import type { Chat, EncodedPrompt } from "../../../protocol/backend.ts";
import type { ImageReader } from "../../../protocol/images.ts";
import type { InTurn } from "../../../runtime/turns.ts";
import type { ChatModel } from "../types.ts";
import { DecodedImages } from "./decoded.ts";
import { readAll } from "./files/read-all.ts";
import { loadImagePrefill, type TextModel } from "./load.ts";
import { imageMarkers, type ReadImage, withMarkers } from "./markers.ts";
import type { ImagePrefill } from "./prefill.ts";
import { refuseImages } from "./refuse.ts";

export { planVision } from "./load.ts";

interface Parts extends Omit<TextModel, "contextLength"> {
  readonly chat: ChatModel;
  readonly inSharedTurn: InTurn<Runner>;
  readonly sees: boolean;
}

type Generate = Pick<TokenGenerator, "generate">;

export class ImageChat {
  readonly #parts: Parts;
  readonly #decoded: DecodedImages;
  /** Keyed by runner, so that the encoder loads again after a lost device. */
  readonly #prefills = new WeakMap<Runner, Promise<ImagePrefill>>();
  #vision: Vision | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#decoded = new DecodedImages(async (file) => (await this.#reader()).decode(file));
  }

  /** An abort ends only the wait: other requests may want the encoder too. */
  async load(signal: AbortSignal): Promise<void> {
    await this.#parts.inSharedTurn((runner) => this.#prefillOn(runner), signal);
  }

  /** `encode` is the chat task's own, for text. */
  async encodePrompt(
    { images: parts = [], ...given }: Chat,
    { encode, signal }: { encode(model: ChatModel, chat: Chat): Promise<EncodedPrompt>; signal: AbortSignal },
  ): Promise<EncodedPrompt> {
    const { model, chat, sees } = this.#parts;
    if (!sees) await refuseImages(model, "invalid-request");
    const last = parts.at(-1);
    if (given.continuesMessage && last?.message === given.messages.length - 1)
      throw new ShaderLMError(
        "invalid-request",
        `"continue_final_message" cannot continue a message with an image, ${last.name}.`,
      );
    // The limits are checked before the encoder is fetched.
    const files = await readAll(await this.#reader(), parts, signal);
    const images = files.map(
      (file, index): ReadImage => ({
        file,
        isLowDetail: parts[index]?.isLowDetail ?? false,
        size: this.#decoded.sizeOf(file) ?? { width: file.width, height: file.height },
      }),
    );
    if (!this.#vision) await this.load(signal);
    const marked = { ...given, messages: withMarkers(given.messages, parts) };

    // The headers' sizes come first, so that no image is decoded for a prompt that overflows, or that drops it.
    try {
      for (;;) {
        const markers = imageMarkers(images, this.#vision as Vision, chat.controls);
        const encoded = await encode({ ...chat, images: markers }, marked);
        const shown = images.filter((image) => encoded.images?.some(({ file }) => file === image.file));
        if (!(await this.#measureUpright(shown, signal))) return encoded;
      }
    } catch (error) {
      for (const { file } of images) this.#decoded.drop(file);
      throw error;
    }
  }

  /** The turn in which a prompt's choices generate. */
  turnFor({ ids, images = [] }: EncodedPrompt): InTurn<Generate> {
    return (work, signal) =>
      this.#parts
        .inSharedTurn(async (runner) => {
          const prefill = await this.#prefillOn(runner);
          const own = prefill.imagesOf(ids, images, this.#decoded.take);
          return work({ generate: (request) => runner.generate({ ...request, images: own }) }).finally(
            own.release,
          );
        }, signal)
        .finally(() => {
          for (const { file } of images) this.#decoded.drop(file);
        });
  }

  #reader(): Promise<ImageReader> {
    return (
      this.#parts.model.openImageReader?.() ??
      Promise.reject(new RangeError("The load gave no image reader."))
    );
  }

  /** Decodes the images, and sets their upright sizes. Returns whether EXIF's orientation changed any size. */
  async #measureUpright(images: readonly ReadImage[], signal: AbortSignal): Promise<boolean> {
    let hasTurned = false;
    for (const image of images) {
      const size = await this.#decoded.measure(image.file);
      signal.throwIfAborted();
      hasTurned ||= size.width !== image.size.width || size.height !== image.size.height;
      image.size = size;
    }
    return hasTurned;
  }

  #prefillOn(runner: Runner): Promise<ImagePrefill> {
    const load = async () => {
      const { vision, prefill } = await loadImagePrefill({ ...this.#parts, ...this.#parts.chat }, runner);
      this.#vision = vision;
      return prefill;
    };
    let loading = this.#prefills.get(runner);
    if (!loading) {
      loading = load();
      this.#prefills.set(runner, loading);
      loading.catch(() => this.#prefills.delete(runner));
    }
    return loading;
  }
}
