import { expect, test } from "vitest";
import { admits, looseJson, seededRandom, strictJson } from "./testing/walks.ts";

const { raw } = String;

function admitted(pattern, texts) {
  const start = strictJson({ type: "string", pattern });
  return texts.filter((text) => admits(start, JSON.stringify(text)));
}

test.each([
  [raw`^\d{3}\-\d{4}$`, "555-0100", "5550100"],
  [raw`^[\w-.]+$`, "a-b.c", "a,b"],
  [raw`^[\d-a-z]$`, "-", "b"],
  [raw`^[+-\d]$`, "-", ","],
  [raw`^[\ -\#\_]\ \@\:\"\é$`, '! @:"é', '$ @:"é'],
  [raw`^[\u4e00-\u9fa5a-z\_]+$`, "中b", "中-"],
  [raw`^[\x41-\x5A0-9\_]+$`, "Z5", "Z-"],
  [raw`^{\w}]a{b$`, "{a}]a{b", "a"],
  [raw`^[^\-\^]\011\x41b$`, "a\tAb", "^\tAb"],
])("%s means what it does without the u flag", (pattern, good, bad) => {
  expect([good, bad].filter((text) => new RegExp(pattern).test(text))).toEqual([good]);
  expect(admitted(pattern, [good, bad])).toEqual([good]);
});

test("random classes mean what they do without the u flag", () => {
  const random = seededRandom(9);
  const pieces = raw`- - - \- \w \d \S \. \_ \] \\ ^ [ . a z 0 \b`.split(" ");
  const texts = [..."-._]\\^[/amz05 \b"];
  for (let round = 0; round < 60; round++) {
    const members = Array.from({ length: 2 + random() * 4 }, () => pieces[(random() * pieces.length) | 0]);
    const pattern = raw`^\_?[${members.join("")}]$`;
    let expression;
    try {
      expression = new RegExp(pattern);
    } catch {
      expect(() => looseJson({ pattern }), pattern).toThrow("is not valid");
      continue;
    }
    expect(admitted(pattern, texts), pattern).toEqual(texts.filter((text) => expression.test(text)));
  }
});

test.each([
  [raw`\A(?P<year>\d{2})(?#note)\Z`, "24", "A24Z"],
  [raw`\Aa{,2}\z`, "aa", "aaa"],
  [raw`^[^]]\a\U0001F600$`, "a\x07😀", "]\x07😀"],
  [raw`^[\U0001F600-\U0001F64Fa-z]+$`, "😀b", "😀-"],
  [raw`^[]a]$`, "]", "b"],
  [raw`(?i)^[a-c]é[^k]$`, "BÉx", "BÉK"],
  [raw`(?s)^a.$`, "a\n", "a"],
  [raw`^[[:upper:][:punct:]]+$`, "A[`", "Aa"],
  [raw`^\pL\p{Greek}\x{41}\-$`, "éαA-", "éaA-"],
])("%s means what it does in Python or Rust", (pattern, good, bad) => {
  expect(admitted(pattern, [good, bad])).toEqual([good]);
});

test.each([raw`\s`, raw`[^\S\n]`, ".", raw`\p{L}`, raw`[^\P{Lu}A-C]`, raw`[\p{Nd}\p{Emoji}-]`, raw`\p{Co}`])(
  "%s has the code points that RegExp gives it",
  (members) => {
    const codes = [
      0x9, 0xa, 0xd, 0x20, 0x2d, 0x41, 0x44, 0x85, 0xa0, 0xc9, 0x660, 0x7ff, 0x800, 0x1680, 0x180e,
    ];
    codes.push(
      0x200a,
      0x200b,
      0x2028,
      0x202f,
      0x3000,
      0xd7ff,
      0xe000,
      0xfeff,
      0x10000,
      0x1000c,
      0x1f600,
      0x10fffd,
    );
    const texts = codes.map((code) => String.fromCodePoint(code));
    const pattern = `^${members}$`;
    expect(admitted(pattern, texts)).toEqual(texts.filter((text) => new RegExp(pattern, "u").test(text)));
  },
);

test.each([
  [raw`(a)\1`, raw`\1`],
  ["(?P<a>a)(?P=a)", raw`\k<a>`],
  [raw`\ba`, raw`\b`],
  ["(?<!a)b", "(?<!a)"],
  ["(a$)+", "$ inside a repetition"],
  ["a?^b", "^ after another element"],
  ["(?x) a", "(?x)"],
  ["(?i:a)b", "(?i:"],
  ["a++", "++"],
])("%s cannot be enforced", (pattern, element) => {
  expect(() => strictJson({ pattern })).toThrow(
    `schema.pattern cannot be enforced, since it has ${element}.`,
  );
  expect(admits(looseJson({ pattern }), '"z"')).toBe(true);
});

test("a property that parses, but that RegExp has no table for, is refused", () => {
  const message = expect.stringContaining(raw`schema.items has a pattern with \p{Script=Hrkt}`);
  expect(() => looseJson({ items: { pattern: raw`\p{Script=Hrkt}` } })).toThrow(
    expect.objectContaining({ code: "invalid-request", message }),
  );
});

test.each(["(", "[a", "[z-a]", "a**", "a{2,1}", "a\\", raw`\e`, raw`\p{Klingon}`, raw`\1`])(
  "%s is not valid",
  (pattern) => expect(() => looseJson({ pattern })).toThrow("schema.pattern is not valid"),
);
