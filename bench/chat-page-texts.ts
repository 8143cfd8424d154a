/** The chat and the replies of chat-page.ts. The scripted engine counts four characters as a token. */

const REPLY_CHARACTERS = 16_000;
const TURNS = 100;

const sentence = (n: number) => `Step ${n} is **short**, calls \`f(${n})\` and goes on in *plain* words. `;
const codeLine = (n: number) => `const item${n} = await load("part-${n}", { retries: 3 }); // the next\n`;
const tableRow = (n: number) => `| Row ${n} | **${n * 7}** | a few words about it |\n`;
const listItem = (n: number) => `${n + 1}. ${sentence(n)}\n`;
const TABLE_HEAD = "| Name | Value | Remark |\n|---|--:|---|\n";

const times = (count: number, part: (n: number) => string) =>
  Array.from({ length: count }, (_, n) => part(n)).join("");

const section = (n: number) =>
  `## Part ${n}\n\n${times(4, sentence)}\n\n\`\`\`js\n${times(6, codeLine)}\`\`\`\n\n` +
  `${TABLE_HEAD}${times(3, tableRow)}\n${times(3, listItem)}\n`;

const filled = (part: (n: number) => string) => times(1000, part).slice(0, REPLY_CHARACTERS);

/** All but the first are one block that keeps growing, which is the page's hardest case. */
export const REPLIES = {
  "Mixed Markdown": filled(section),
  "One code block": `\`\`\`js\n${filled(codeLine)}`,
  "One table": TABLE_HEAD + filled(tableRow),
  "One list": filled(listItem),
};

export const HISTORY = {
  version: 1,
  id: "long",
  title: "A long chat",
  updatedAt: 1,
  turns: Array.from({ length: TURNS }, (_, n) => ({
    question: `What is part ${n}?`,
    answer: section(n),
    reasoning: "",
    model: "scripted",
    ending: "complete",
  })),
};
