/** Segments as SubRip and WebVTT. Their text is the model's, and must not pass for a cue's times or for markup. */
import type { TranscriptionSegment } from "./audio-types.ts";

type Cue = Pick<TranscriptionSegment, "start" | "end" | "text">;

const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };

const oneLine = (text: string) => text.trim().replace(/\s*[\r\n]\s*/g, " ");

function timesOf({ start, end }: Cue, decimalMark: string): string {
  const clock = (seconds: number) => new Date(Math.round(1000 * seconds)).toISOString().slice(11, 23);
  return `${clock(start)} --> ${clock(end)}`.replaceAll(".", decimalMark);
}

/** SubRip has no escapes, so an arrow is shortened. */
export function toSrt(cues: readonly Cue[]): string {
  const textOf = ({ text }: Cue) => oneLine(text).replace(/--+>/g, "->");
  return cues.map((cue, index) => `${index + 1}\n${timesOf(cue, ",")}\n${textOf(cue)}\n\n`).join("");
}

export function toVtt(cues: readonly Cue[]): string {
  const textOf = ({ text }: Cue) =>
    oneLine(text).replace(/[&<>]/g, (character) => ENTITIES[character] as string);
  return `WEBVTT\n\n${cues.map((cue) => `${timesOf(cue, ".")}\n${textOf(cue)}\n\n`).join("")}`;
}
