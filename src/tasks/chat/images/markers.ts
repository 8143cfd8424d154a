/**
 * Carries images through the encoding of a chat, whose contents are strings. Each image leaves a marker in its message,
 * which no caller can spell, since it has a random part. So truncation, tools and continuation treat it as text.
 */
import type { Vision } from "../../../../models/blocks/vision.ts";
import { ShaderLMError } from "../../../error.ts";
import type { ImagePart, PlacedImage } from "../../../protocol/images.ts";
import type { ContentPart, Message } from "../../../text/chat-template.ts";
import type { ControlTokens } from "../../../text/control-tokens.ts";
import type { ImageMarkers } from "../types.ts";
import { blocksOf } from "./encoder.ts";

/** A Unicode noncharacter, and a random number. */
const OPENING = `\ufdd2${crypto.getRandomValues(new BigUint64Array(1))}`;
const MARKER = new RegExp(`${OPENING}:(\\d+)\ufdd2`, "g");

export type ReadImage = Omit<PlacedImage, "starts">;

export function withMarkers(messages: readonly Message[], parts: readonly ImagePart[]): Message[] {
  const marked = [...messages];
  for (const [index, { message, offset }] of [...parts.entries()].reverse()) {
    const { content, ...rest } = marked[message] as Message;
    marked[message] = {
      ...rest,
      content: `${content.slice(0, offset)}${OPENING}:${index}\ufdd2${content.slice(offset)}`,
    };
  }
  return marked;
}

export function imageMarkers(
  images: readonly ReadImage[],
  vision: Vision,
  controls: ControlTokens,
): ImageMarkers {
  const { placeholder, inline = placeholder } = vision;
  const placeholderId = controls.idOf(placeholder);
  if (placeholderId === undefined)
    throw new ShaderLMError(
      "invalid-file",
      `The tokenizer has no special token ${placeholder}, which marks an image.`,
    );
  const laidOut = images.map((image) => {
    const { views, markup } = vision.layOut(image.size, image);
    const counts = views.map((view) => blocksOf(view, vision)).map(({ width, height }) => width * height);
    return { image, markup, counts };
  });
  const imagesIn = (text: string) =>
    [...text.matchAll(MARKER)].flatMap(([, index]) => laidOut[Number(index)] ?? []);
  let shown: typeof laidOut = [];

  return {
    render(template, messages, variables) {
      shown = messages.flatMap(({ content }) => imagesIn(content));
      const piecesWith = (takesParts: (message: Message) => boolean) => {
        const given = messages.map((message) => ({
          ...message,
          content: takesParts(message) ? partsOf(message.content) : message.content.replace(MARKER, inline),
        }));
        return template.render(given, variables).split(placeholder);
      };
      const isWhole = (pieces?: string[]): pieces is string[] => pieces?.length === shown.length + 1;
      let pieces: string[] | undefined;
      try {
        pieces = piecesWith(() => true);
      } catch {
        // If the image parts were not the cause, the renders below throw the error again.
      }
      // Many templates take an image part only from the user. Elsewhere it is written as they would write it there.
      if (!isWhole(pieces)) pieces = piecesWith(({ role }) => role === "user");
      if (!isWhole(pieces)) pieces = piecesWith(() => false);
      if (!isWhole(pieces))
        throw new ShaderLMError(
          "template-failed",
          `The model's chat template does not show each of the ${shown.length} images once.`,
        );
      // A template may move turns, as Gemma 4's puts a tool's result before the words of its caller.
      if (messages.some(({ role, content }) => role !== "user" && imagesIn(content).length > 0)) {
        const inOrder = imagesIn(template.render(messages, variables));
        if (inOrder.length === shown.length) shown = inOrder;
      }
      return pieces.map((piece, index) => piece + (shown[index]?.markup ?? "")).join("");
    },

    expand(given) {
      const placed = shown.map(({ image }): PlacedImage => ({ ...image, starts: [] }));
      const runs = shown.flatMap(({ counts }, index) =>
        counts.map((count) => ({ count, image: placed[index] })),
      );
      const ids: number[] = [];
      for (const id of given) {
        const run = id === placeholderId ? runs.shift() : undefined;
        if (!run || vision.keepsPlaceholder) ids.push(id);
        run?.image?.starts.push(ids.length);
        for (let token = 0; token < (run?.count ?? 0); token++) ids.push(vision.tokenId);
      }
      return { ids, ...(placed.length > 0 && { images: placed }) };
    },

    tokensIn: (content) =>
      imagesIn(content)
        .flatMap(({ counts }) => counts)
        .reduce((sum, count) => sum + count, 0),
  };
}

/** A content with no image stays a string. */
function partsOf(content: string): string | ContentPart[] {
  const pieces = content.split(MARKER);
  if (pieces.length === 1) return content;
  return pieces.flatMap((text, index): ContentPart[] =>
    index % 2 === 1 ? [{ type: "image" }] : text ? [{ type: "text", text }] : [],
  );
}
