/** The branch of a chat that is shown, as a Markdown document in which no message can swallow the next. */

import { standalone } from "../markdown/standalone.ts";
import type { Answer, Chat } from "./chat.ts";
import { describeEnding } from "./ending.ts";
import { shownTurns } from "./versions.ts";

export function asMarkdown(chat: Chat): string {
  const sections = shownTurns(chat).flatMap(({ question, answer }) => [
    "## You",
    standalone(question.text),
    `## ${escaped(answer.model)}`,
    answer.reasoning && standalone(answer.reasoning.trim()).replace(/^/gm, "> "),
    answer.text && (answer.isJson ? answer.text.replace(/^/gm, "    ") : standalone(answer.text)),
    remarkOn(answer),
  ]);
  return `${[`# ${escaped(chat.title)}`, ...sections].filter(Boolean).join("\n\n")}\n`;
}

function remarkOn(answer: Answer): string {
  const remark = [describeEnding(answer), answer.fault?.text].filter(Boolean).join(": ");
  return remark && `*${escaped(remark)}*`;
}

/** Plain text on one line, as Markdown. */
function escaped(text: string): string {
  return text
    .trim()
    .replace(/\s+/g, " ")
    .replace(/[\\`*_<[$&#~]/g, "\\$&");
}
