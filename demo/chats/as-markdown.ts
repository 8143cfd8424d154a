/** Exports a chat's visible branch as Markdown. Blocks that a message leaves open are closed before the next. */

import { standalone } from "../markdown/standalone.ts";
import { dataUrlOf } from "../pictures/data-url.ts";
import { type Answer, type Attachment, attachmentsOf, type Chat } from "./chat.ts";
import { describeEnding } from "./ending.ts";
import { picturesIn, shownTurns } from "./versions.ts";

/** Pictures are reference links, so that their `data:` URLs come at the end of the file. */
export async function asMarkdown(chat: Chat): Promise<Blob> {
  const turns = shownTurns(chat);
  const dataUrls = new Map<string, Blob>();
  for (const { id } of picturesIn(turns)) {
    const dataUrl = dataUrls.get(id) ?? (await dataUrlOf(id));
    if (dataUrl) dataUrls.set(id, dataUrl);
  }
  const show = ({ id, name }: Attachment) =>
    dataUrls.has(id) ? `![${escaped(name)}][${labelOf(id)}]` : `*Missing picture: ${escaped(name)}*`;

  const sections = turns.flatMap(({ question, answer }) => [
    "## You",
    ...attachmentsOf(question).map(show),
    standalone(question.text),
    `## ${escaped(answer.model)}`,
    answer.reasoning && standalone(answer.reasoning.trim()).replace(/^/gm, "> "),
    answer.text && (answer.isJson ? answer.text.replace(/^/gm, "    ") : standalone(answer.text)),
    remarkOn(answer),
  ]);
  const text = [`# ${escaped(chat.title)}`, ...sections].filter(Boolean).join("\n\n");
  const definitions = [...dataUrls].flatMap(([id, dataUrl]) => [`\n[${labelOf(id)}]: `, dataUrl, "\n"]);
  return new Blob([text, "\n", ...definitions]);
}

const labelOf = (id: string) => `picture-${id.slice(0, 12)}`;

function remarkOn(answer: Answer): string {
  const remark = [describeEnding(answer), answer.fault?.text].filter(Boolean).join(": ");
  return remark && `*${escaped(remark)}*`;
}

/** Escapes plain text for Markdown, on one line. */
function escaped(text: string): string {
  return text
    .trim()
    .replace(/\s+/g, " ")
    .replace(/[\\`*_<[\]$&#~]/g, "\\$&");
}
