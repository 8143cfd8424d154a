/** `npm run bench:masks -- FOLDER`: the CPU time of constrained decoding, with the tokenizer.json in a folder. */
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createMatcher, GrammarBuilder } from "../src/text/grammar/index.ts";
import { Tokenizer } from "../src/text/tokenizer.ts";
import { markdownTable } from "./report.ts";

const RUNS = 5;

const record = (properties: object) => ({ type: "object", properties, required: Object.keys(properties) });
const people = (string: object) => ({
  type: "array",
  items: record({
    name: string,
    age: { type: "integer", minimum: 0, maximum: 150 },
    role: { enum: ["engineer", "pilot", "cook"] },
    biography: string,
    skills: { type: "array", items: string },
  }),
});
const PEOPLE = ["Ada", "Bao", "Chloé"].map((name, index) => ({
  name,
  age: 29 + 17 * index,
  role: "pilot",
  biography: `${name} grew up by the sea, learned to fly at sixteen, and now carries the post between the islands.`,
  skills: ["navigation", "engine repair"],
}));
const CONTACTS = [{ email: "ada.lovelace@example.org", joined: "2024-02-29T10:15:00Z" }];
const formatted = (format: string) => ({ type: "string", format });
const UUIDS = Array.from({ length: 5000 }, (_, index) =>
  createHash("md5")
    .update(`${index}`)
    .digest("hex")
    .replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-"),
);
const NAMES = ["Chloé", "Ada", "Müller", "Σοφία", "Bao", "Наталья", "Okafor", "Søren", "Nguyễn"];
const byName = (value: (name: string, index: number) => unknown) =>
  Object.fromEntries(NAMES.map((name, index) => [`name${index}`, value(name, index)]));
const letters = (max: number) => ({ type: "string", pattern: `^\\p{Lu}[\\p{L} '-]{1,${max}}$` });

const CASES: [title: string, schema: object, reply: unknown][] = [
  ["Any object", { type: "object" }, { people: PEOPLE }],
  ["Records", people({ type: "string" }), PEOPLE],
  ["Records, every string with `maxLength`", people({ type: "string", maxLength: 200 }), PEOPLE],
  [
    "An email address and a date",
    { items: record({ email: formatted("email"), joined: formatted("date-time") }) },
    CONTACTS,
  ],
  ["Nine patterns with `\\p{L}`", record(byName((_, index) => letters(30 + index))), byName((name) => name)],
  ["An `enum` of 5,000 UUIDs", { items: { enum: UUIDS } }, UUIDS.slice(0, 3)],
  [
    "`uniqueItems` of 1,000 UUIDs",
    { items: { enum: UUIDS.slice(0, 1000) }, uniqueItems: true },
    UUIDS.slice(0, 3),
  ],
];

function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

function timed<Result>(work: () => Result): [Result, number] {
  const startMs = cpuMs();
  return [work(), cpuMs() - startMs];
}

const folder = process.argv[2];
if (!folder) throw new Error("Name a folder that holds a tokenizer.json.");
const definition = JSON.parse(readFileSync(join(folder, "tokenizer.json"), "utf8"));
const tokenizer = new Tokenizer(definition, {});
const vocabulary = {
  size: new Set([...Object.values(definition.model.vocab), ...tokenizer.addedTokens.keys()]).size,
  bytesOf: (id: number) => (tokenizer.addedTokens.has(id) ? new Uint8Array() : tokenizer.bytesOf(id)),
};

const first = new GrammarBuilder();
const [, trieMs] = timed(() => createMatcher(first, first.text, vocabulary, []));
console.log(`${vocabulary.size} tokens. Their trie takes ${trieMs.toFixed(0)} ms, once for a model.\n`);

/** One request, which starts with no state and no mask. */
function run(schema: object, tokens: number[]) {
  const [matcher, buildMs] = timed(() => {
    const g = new GrammarBuilder();
    return createMatcher(g, g.sequence(g.space, g.json(schema)), vocabulary, []);
  });
  const stepsMs = tokens.map((token) => timed(() => matcher.allowed() && matcher.accept(token))[1]);
  return { buildMs, meanMs: stepsMs.reduce((a, b) => a + b) / tokens.length, worstMs: Math.max(...stepsMs) };
}

const rows = CASES.map(([title, schema, reply]) => {
  const tokens = tokenizer.encode(JSON.stringify(reply, null, 2));
  const runs = Array.from({ length: RUNS }, () => run(schema, tokens));
  const median = (key: keyof (typeof runs)[number]) =>
    runs
      .map((each) => each[key])
      .sort((a, b) => a - b)
      [RUNS >> 1]?.toFixed(2) ?? "";
  return [title, `${tokens.length}`, median("buildMs"), median("meanMs"), median("worstMs")];
});
console.log(markdownTable(["Schema", "Tokens", "Grammar, ms", "Mean mask, ms", "Worst mask, ms"], rows));
