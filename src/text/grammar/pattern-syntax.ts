/**
 * Reads a regular expression as its author meant it. JSON Schema asks for JavaScript's syntax with the `u` flag, but
 * Zod passes on patterns that were written without the flag, and pydantic those written for Python or Rust.
 */
import { type AST, RegExpParser } from "@eslint-community/regexpp";

export interface Pattern {
  /** In the syntax of the `u` flag, with nothing in it that `findUnsupported` finds. */
  source: string;
  /** From a leading `(?i)` or `(?s)`. */
  flags?: string;
  /** For a format, whose `source` has only the common forms: a pattern that every valid string matches. */
  superset?: string;
}

const HEX = "[0-9A-Fa-f]";
const ESCAPE = String.raw`\\(?:[pPxu]\{[^}]*\}|[pP][A-Z]|x${HEX}{2}|u${HEX}{4}|U${HEX}{8}|0[0-7]{1,2}|c[A-Za-z]|[^])`;
const POSIX_CLASS = String.raw`\[:[a-z]+:\]`;
// In Python a "]" that comes first in a class is a member of it.
const CLASS = String.raw`\[\^?(?:\](?=[^[]*\]))?(?:${POSIX_CLASS}|\\[^]|[^\]\\])*\]`;
const QUANTIFIER = String.raw`(?:[*+?]|\{(?:\d+(?:,\d*)?|,\d+)\})`;
const GROUP_START = String.raw`\(\?(?:P<|P=\w+\)|#[^)]*\)|[aimsux-]+[:)]|[>(])?`;
const TOKEN = new RegExp(String.raw`${ESCAPE}|${CLASS}|${GROUP_START}|${QUANTIFIER}\+?|[^]`, "gu");
const CLASS_ATOM = `(${POSIX_CLASS}|${ESCAPE}|[^])`;
const CLASS_MEMBER = new RegExp(`${CLASS_ATOM}(?:-${CLASS_ATOM})?`, "gu");
/** Python's flags, atomic groups, conditions and possessive quantifiers. */
const PYTHON_ONLY = new RegExp(String.raw`^(\(\?([aimsux-]+[:)]|[>(])|${QUANTIFIER}\+)$`);

const POSIX_CLASSES = new Map([
  ["[:alnum:]", "0-9A-Za-z"],
  ["[:alpha:]", "A-Za-z"],
  ["[:ascii:]", String.raw`\x00-\x7f`],
  ["[:blank:]", String.raw`\t `],
  ["[:cntrl:]", String.raw`\x00-\x1f\x7f`],
  ["[:digit:]", "0-9"],
  ["[:graph:]", "!-~"],
  ["[:lower:]", "a-z"],
  ["[:print:]", " -~"],
  ["[:punct:]", String.raw`!-/:-@\[-\x60{-~`],
  ["[:space:]", String.raw`\t-\r `],
  ["[:upper:]", "A-Z"],
  ["[:word:]", String.raw`\w`],
  ["[:xdigit:]", "0-9A-Fa-f"],
]);

export function parsePattern(source: string): AST.Pattern {
  return new RegExpParser({ ecmaVersion: 2023 }).parsePattern(source, 0, source.length, { unicode: true });
}

/** A pattern that is valid with the `u` flag keeps that meaning. Any other is translated. */
export function readPattern(given: string): Pattern | { unsupported: string } | { error: string } {
  let pattern: Pattern = { source: given };
  if (syntaxError(given)) {
    const [leadingFlags = ""] = /^\(\?[aisu]+\)/.exec(given) ?? [];
    const tokens = given.slice(leadingFlags.length).match(TOKEN) ?? [];
    const unsupported = tokens.find((token) => PYTHON_ONLY.test(token));
    if (unsupported) return { unsupported };
    pattern = { source: tokens.map(translateToken).join(""), flags: leadingFlags.slice(2, -1) };
    const error = syntaxError(pattern.source);
    if (error) return { error };
  }
  const unsupported = findUnsupported(parsePattern(pattern.source), true, false);
  return unsupported ? { unsupported } : pattern;
}

function syntaxError(source: string): string | undefined {
  try {
    return void parsePattern(source);
  } catch (error) {
    // The message starts with the whole source, which may be a translation.
    return (error as Error).message.split("/u: ").at(-1);
  }
}

function translateToken(token: string): string {
  if (token === "\\A") return "^";
  if (token === "\\Z" || token === "\\z") return "$";
  if (/^\\./s.test(token)) return translateEscape(token);
  if (/^\[./s.test(token)) return translateClass(token);
  if (token.startsWith("(?#")) return "";
  if (token.startsWith("(?P=")) return `\\k<${token.slice(4, -1)}>`;
  if (token === "(?P<") return "(?<";
  return /^[{}\]]$/.test(token) ? `\\${token}` : token.replace("{,", "{0,");
}

/** An unknown escape of a letter stays invalid, since JavaScript and Python disagree on it. */
function translateEscape(token: string): string {
  const [, letter = "", ...rest] = token;
  const argument = rest.join("");
  const code = (value = 0) => `\\u{${value.toString(16)}}`;
  if (!/[A-Za-z\d]/.test(letter)) return code(letter.codePointAt(0));
  if (letter === "a") return code(7);
  if (letter === "0") return code(Number.parseInt(`0${argument}`, 8));
  if (letter === "x" && argument.startsWith("{")) return `\\u${argument}`;
  if (letter === "U" && argument) return `\\u{${argument}}`;
  if (letter !== "p" && letter !== "P") return token;
  // Rust has `\pL`, and `\p{Greek}` for a script.
  const name = argument.replace(/[{}]/g, "");
  return syntaxError(`\\p{${name}}`) ? `\\${letter}{Script=${name}}` : `\\${letter}{${name}}`;
}

function translateClass(token: string): string {
  const start = token.startsWith("[^") ? "[^" : "[";
  const isSet = (atom: string) => /^(\\[dswp]|\[:)/i.test(atom);
  const translate = (atom: string) =>
    POSIX_CLASSES.get(atom) ?? (/^[\\\]^-]/.test(atom) ? translateEscape(atom.padStart(2, "\\")) : atom);
  const members = token.slice(start.length, -1).replace(CLASS_MEMBER, (_, first: string, last?: string) => {
    if (last === undefined) return translate(first);
    // A set such as `\w` cannot be the end of a range, so a "-" beside one stands for itself.
    return translate(first) + (isSet(first) || isSet(last) ? "\\-" : "-") + translate(last);
  });
  return `${start}${members}]`;
}

/** The first element that `patternGrammar` could not build. `isFirst` means that no character can come before. */
function findUnsupported(
  node: AST.Pattern | AST.Element,
  isFirst: boolean,
  isRepeated: boolean,
): string | undefined {
  if (node.type === "Backreference") return node.raw;
  if (node.type === "Quantifier")
    return findUnsupported(node.element, isFirst, isRepeated || node.min !== 0 || node.max !== 1);
  if (node.type === "Assertion") {
    if (node.kind === "word" || node.kind === "lookbehind") return node.raw;
    if (isRepeated) return `${node.raw} inside a repetition`;
    if (node.kind === "start" && !isFirst) return "^ after another element";
  }
  for (const { elements } of "alternatives" in node ? node.alternatives : []) {
    let isStillFirst = isFirst;
    for (const element of elements) {
      const found = findUnsupported(element, isStillFirst, isRepeated);
      if (found) return found;
      isStillFirst &&= element.type === "Assertion";
    }
  }
  return undefined;
}
