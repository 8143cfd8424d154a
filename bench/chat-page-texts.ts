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

const derivation = (n: number) =>
  String.raw`With $a_{${n}} \ne 0$, the roots of \(a_{${n}} x^2 + bx + c\) follow from $\Delta = b^2 - 4a_{${n}}c$:

$$
x = \frac{-b \pm \sqrt{\Delta}}{2a_{${n}}}, \qquad \sum_{k=1}^{${n}} k^2 = \int_0^\infty f(t)\,dt
$$

\begin{align*}
A &= \begin{pmatrix} ${n} & \alpha \\ \beta & 1 \end{pmatrix} \\
|y| &= \begin{cases} y & \text{if } y \ge 0 \\ -y & \text{otherwise} \end{cases}
\end{align*}

`;

const filled = (part: (n: number) => string) => times(1000, part).slice(0, REPLY_CHARACTERS);

/** The last three are one block that keeps growing, which is the page's hardest case. */
export const REPLIES = {
  "Mixed Markdown": filled(section),
  Formulas: filled(derivation),
  "One code block": `\`\`\`js\n${filled(codeLine)}`,
  "One table": TABLE_HEAD + filled(tableRow),
  "One list": filled(listItem),
};

const LISTED_CHATS = 1000;
const TURNS_IN_LISTED_CHAT = 10;

const turnsOf = (length: number) =>
  Array.from({ length }, (_, n) => ({
    question: `What is part ${n}?`,
    answer: section(n),
    reasoning: "",
    model: "scripted",
    ending: "complete",
  }));

/** The chats that are searched: about 10 million characters. */
export const MANY_CHATS = Array.from({ length: LISTED_CHATS }, (_, n) => ({
  version: 1,
  id: `${n}`,
  title: `Chat ${n}`,
  updatedAt: n,
  turns: turnsOf(TURNS_IN_LISTED_CHAT),
}));

export const HISTORY = {
  version: 1,
  id: "long",
  title: "A long chat",
  updatedAt: 1,
  turns: turnsOf(TURNS),
};
