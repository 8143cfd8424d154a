import { lexer } from "marked";
import { expect, test } from "vitest";
import { standalone } from "./standalone.ts";

test.for([
  ["```js\nlet a", "```js\nlet a\n```"],
  ["Run:\n```\n", "Run:\n```\n```"],
  ["````md\n```js\na\n```", "````md\n```js\na\n```\n````"],
  ["~~~~\na\n```\n~~~", "~~~~\na\n```\n~~~\n~~~~"],
  ["```\r\n$$\r\n", "```\r\n$$\r\n```"],
  ["So\n$$\nx = 1\n\n+ y", "So\n$$\nx = 1\n\n+ y\n$$"],
  ["$$a$$\n\n\\[\n\\frac{1}{2}", "$$a$$\n\n\\[\n\\frac{1}{2}\n\\]"],
  ["\\begin{align*}\na &= b", "\\begin{align*}\na &= b\n\\end{align*}"],
  ["Hi\n\n<!-- a\n\nb", "Hi\n\n```html\n<!-- a\n\nb\n```"],
  ["<script>\n```\na", "````html\n<script>\n```\na\n````"],
  ["Hi\n<pre>", "Hi\n```html\n<pre>\n```"],
  ["<?php\necho 1;", "```html\n<?php\necho 1;\n```"],
  ["- <!-- a", "- <!-- a\n\n<!-- -->"],
  ["Use a <script> tag.", "Use a <script> tag.\n\n</script>"],
])("%j is closed", ([text, closed]) => {
  expect(standalone(text)).toBe(closed);
  expect(standalone(closed)).toBe(closed);
  expect(lexer(`${closed}\n\n## You`).at(-1)).toMatchObject({ type: "heading", text: "You" });
});

test.for([
  "",
  "Plain, for $5.\r\n",
  "```\n<!--\n$$\n```",
  "$$\nx\n$$\n\n\\[ y \\]\n",
  "<!-- a -->\n\n<pre>\n\nb</pre>\n\n<div>",
  "A `<script>` tag",
  "    indented",
  "$$ is the shell's process id.",
  "> ```\n> ends with its quote",
])("%j is left as it is", (text) => {
  expect(standalone(text)).toBe(text);
});
