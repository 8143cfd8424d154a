/** How each model family delimits its reasoning from its answer. */
import type { ControlTokens } from "../control-tokens.ts";
import type { Reading, Scanner } from "./scanner.ts";

export interface ReasoningStyle {
  open: string;
  /** A word that follows `open`. */
  label?: string;
  close: string;
  /** What the model writes before an answer. Only gpt-oss has this: see `readChannels`. */
  answer?: string;
}

const STYLES: readonly ReasoningStyle[] = [
  {
    open: "<|channel|>analysis<|message|>",
    close: "<|end|><|start|>assistant",
    answer: "<|channel|>final<|message|>",
  },
  { open: "<|channel>", label: "thought", close: "<channel|>" },
  { open: "[THINK]", close: "[/THINK]" },
  { open: "<think>", close: "</think>" },
];

/** Where a prompt leaves the model: free to start thinking, in the middle of it, or past it. */
export type Thinking = "optional" | "open" | "closed";

/** Where a prompt leaves the reply. A new message has only `thinking`. */
export interface ReplyStart {
  thinking?: Thinking;
  /** The reply continues the prompt's text, so the white space at its start counts. */
  continuesText?: boolean;
  /** The answer that a continued message holds already. */
  answer?: string;
  /** What the template trimmed off a continued message. The caller has it, so the reply leaves it out if it comes again. */
  trimmedSpace?: string;
}

export function findReasoningStyle(
  templateSource: string,
  controls: ControlTokens,
): ReasoningStyle | undefined {
  return STYLES.find(({ open }) => templateSource.includes(open) || controls.idOf(open) !== undefined);
}

/** Tokenizers are shared within a family, so only the template shows that a model was taught to reason. */
export const marksReasoning = (templateSource: string): boolean =>
  STYLES.some(({ open }) => templateSource.includes(open));

export function thinkingAfter(prompt: string, style: ReasoningStyle | undefined): Thinking {
  const text = prompt.trimEnd();
  if (style?.answer) return "optional";
  if (!style || text.endsWith(style.close)) return "closed";
  return text.endsWith(style.open + (style.label ?? "")) ? "open" : "optional";
}

/** Reads the start of a reply, and says whether the model is then thinking. */
export function* opensReasoning(scanner: Scanner, { open, label = "" }: ReasoningStyle): Reading<boolean> {
  const { position } = scanner;
  yield* scanner.skipSpace();
  if (yield* scanner.take(open + label)) return true;
  scanner.position = position;
  return false;
}
