/**
 * The conversation on the screen. Tokens can come ten times faster than frames, so a reply collects its
 * text and writes it once a frame.
 */

import { find, paragraph } from "./dom.ts";

export interface ShownTurn {
  append(text: string): void;
  /** Writes what is left, with a line of figures below it. */
  finish(figures: string): void;
  remove(): void;
}

const NEAR_BOTTOM_PIXELS = 48;

const scroller = find("#scroller", HTMLElement);
const transcript = find("#transcript", HTMLElement);

export function clearTranscript(): void {
  transcript.replaceChildren();
}

/** Shows a question, and an empty reply below it. */
export function showTurn(question: string): ShownTurn {
  const turn = document.createElement("article");
  const reply = paragraph("reply");
  // Screen readers wait for the whole reply rather than spell it out.
  turn.ariaBusy = "true";
  turn.append(paragraph("question", question), reply);
  transcript.append(turn);
  scroller.scrollTop = scroller.scrollHeight;

  const replyText = reply.appendChild(new Text());
  let unpainted = "";
  let frame: number | undefined;
  const paint = () => {
    frame = undefined;
    followingOutput(() => replyText.appendData(unpainted));
    unpainted = "";
  };

  return {
    append(text) {
      unpainted += text;
      frame ??= requestAnimationFrame(paint);
    },
    finish(figures) {
      if (frame !== undefined) cancelAnimationFrame(frame);
      paint();
      followingOutput(() => turn.append(paragraph("figures note", figures)));
      turn.ariaBusy = "false";
    },
    remove: () => turn.remove(),
  };
}

/** Keeps the end in view through a change, unless the reader has scrolled away from it. */
function followingOutput(change: () => void): void {
  const wasAtBottom = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_BOTTOM_PIXELS;
  change();
  if (wasAtBottom) scroller.scrollTop = scroller.scrollHeight;
}
