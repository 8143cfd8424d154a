import { expect, test } from "vitest";
import { splitBlocks } from "./blocks.ts";
import { lex } from "./lexer.ts";

const PIECES = [
  "Some *words*.",
  "# Title",
  "===",
  "---",
  "- item",
  "  more of it",
  "12. step",
  "    indented",
  "> quoted",
  "```",
  "| a | b |\n|---|---|",
  "| 1 | 2 |",
  "<div>",
  "See [it][1].",
  "[1]: https://example.com",
  "$$",
  "  $$",
  "\\[",
  "\\]",
  "\\begin{align}",
  "\\end{align}",
  "$$x^2$$",
  "So \\(a_1\\) is $5 or $b$, 2*3*4",
  "| $|x|$ | `a || b` |",
];

test("a text that grows splits as it would if it came whole", () => {
  let state = 1;
  const pick = (choices) => {
    state = (state * 48271) % 2147483647;
    return choices[state % choices.length];
  };
  for (let round = 0; round < 60; round++) {
    const text = Array.from({ length: 12 }, () => pick(PIECES) + pick(["\n", "\n\n", "\n\n", "\r\n"])).join(
      "",
    );
    let blocks = [];
    for (let end = 1; end <= text.length; end += pick([1, 2, 7])) {
      const soFar = text.slice(0, end);
      blocks = splitBlocks(soFar, blocks);
      expect(JSON.stringify(blocks), JSON.stringify(soFar)).toBe(JSON.stringify(lex(soFar)));
    }
  }
});

test("earlier blocks are kept, unless the text is another", () => {
  const text = "One\n\nTwo\n\nThree\n\nFour";
  const blocks = splitBlocks(text, []);
  expect(splitBlocks(`${text} and more`, blocks)[0]).toBe(blocks[0]);
  expect(splitBlocks("Other", blocks).map(({ raw }) => raw)).toEqual(["Other"]);
  expect(splitBlocks("One\n\n", blocks).map(({ raw }) => raw)).toEqual(["One", "\n\n"]);
  expect(splitBlocks("One more", blocks).map(({ raw }) => raw)).toEqual(["One more"]);
});

const times = (count, part) => Array.from({ length: count }, (_, n) => part(n)).join("");

test.for([
  [
    "table",
    `Intro\n\n| a | b |\n|---|--:|\n${times(13, (n) => `| ${n} | **x** |\n`)}\nAfter [it]\n\n[it]: http://a\n`,
  ],
  ["list", `${times(13, (n) => `${n + 3}. *item*\n${n % 4 ? "" : "    - inner\n"}`)}\n16. loose\n\nAfter\n`],
])("a long %s that is read from its end is the one that is read whole", ([, text]) => {
  let blocks = [];
  for (let length = 1; length <= text.length; length++) {
    blocks = splitBlocks(text.slice(0, length), blocks);
    expect([...blocks]).toEqual([...lex(text.slice(0, length))]);
  }
});
