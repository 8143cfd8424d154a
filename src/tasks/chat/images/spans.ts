/** Where a prompt's images lie among its tokens, and what that means for the prefix cache and for M-RoPE. */
import type { View, Vision } from "../../../../models/blocks/vision.ts";
import type { PlacedImage } from "../../../protocol/images.ts";
import { blocksOf } from "./encoder.ts";

/** The tokens of one view, from `start` up to `end`. */
export interface ImageSpan {
  readonly image: PlacedImage;
  readonly view: View;
  readonly start: number;
  readonly end: number;
  readonly tokensAcross: number;
  /** How far M-RoPE's positions are behind the tokens' own, at the span's start and after its end. */
  readonly lagBefore: number;
  readonly lagAfter: number;
}

export function spansOfImages(images: readonly PlacedImage[], vision: Vision): ImageSpan[] {
  let lag = 0;
  return images.flatMap((image) =>
    vision.layOut(image.size, image).views.map((view, index) => {
      const { width, height } = blocksOf(view, vision);
      const start = image.starts[index] as number;
      const lagBefore = lag;
      if (vision.ropeAxisOf) lag += width * height - Math.max(width, height);
      return {
        image,
        view,
        start,
        end: start + width * height,
        tokensAcross: width,
        lagBefore,
        lagAfter: lag,
      };
    }),
  );
}

/**
 * The prefix cache's keys. Each token of a view holds 48 bits of its image's hash, so only the same image and
 * detail match.
 */
export function keysOf(ids: readonly number[], spans: readonly ImageSpan[]): number[] {
  const keys = [...ids];
  for (const { image, start, end } of spans) {
    const { hash } = image.file;
    const words = new DataView(hash.buffer, hash.byteOffset);
    for (let token = start; token < end; token++) {
      const first = 6 * ((token - start) % Math.floor(hash.length / 6));
      const bits = words.getUint32(first) * 2 ** 16 + words.getUint16(first + 4);
      keys[token] = -1 - 2 * bits - Number(image.isLowDetail);
    }
  }
  return keys;
}

/** A token's position on each of M-RoPE's axes. */
export function ropePlaceOf(token: number, spans: readonly ImageSpan[]): Record<"time" | "y" | "x", number> {
  const span = spans.findLast(({ start }) => start <= token);
  if (!span || token >= span.end) {
    const time = token - (span?.lagAfter ?? 0);
    return { time, y: time, x: time };
  }
  const [time, index] = [span.start - span.lagBefore, token - span.start];
  return { time, y: time + Math.floor(index / span.tokensAcross), x: time + (index % span.tokensAcross) };
}
