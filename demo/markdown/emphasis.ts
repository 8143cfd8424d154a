/**
 * Decides which runs of `*`, `_` and `~` are markup. CommonMark pairs nearly any two, and so takes
 * characters out of products, globs and identifiers.
 */

export interface Run {
  marks: string;
  index: number;
}

/** Of scripts that put spaces between words: in Chinese or Japanese, emphasis does begin right after a letter. */
const WORD = String.raw`\p{sc=Latin}\p{sc=Greek}\p{sc=Cyrillic}\p{N}`;
const ENDS_OPERAND = new RegExp(String.raw`(?:[${WORD})\]}%°]|(?<!\*)\|)$`, "u");
const STARTS_WORD = new RegExp(`^[${WORD}]`, "u");
const STARTS_UNSPACED_SCRIPT =
  /^[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}“「（《【]/u;
/** `First step**` or `smiles*`: words with no operator among them, and the marks that end them. */
const PHRASE = /^\p{L}(?=[\p{L} ])[^*+=/\\\n]*(?<![\s(])(\*\*|(?<!\.)\*)(?![\w(/*]|\.\w)/u;
/** Before a `*`: `a.*`, `src/*` or `C:\*`, but not an ellipsis or the slash between two emphases. */
const BEFORE_WILDCARD = /(?:(?<!\.)\.|(?<!\*)\/|\\)$/;
/** After a `*`: `*.py` or a slash. */
const AFTER_WILDCARD = /^(?:\.(?!\.)|\/)/;
/** The inside of a glob that stands for a folder at any depth: `/build/`, but not the route `/api/users/`. */
const GLOB_FOLDER = /^\/[^/]*\/$/;
const CHARACTERS_BEFORE = 2;
const CHARACTERS_AFTER = 200;

/** The runs that open or close emphasis or strikethrough. The others are characters of the text. */
export function pairRuns(text: string, runs: Run[]): Set<Run> {
  const paired = new Set<Run>();
  const openers = new Map<string, Run>();
  for (const run of runs) {
    const { marks, index } = run;
    if (marks.length > 3 || (marks[0] === "~" && marks !== "~~")) continue;
    const end = index + marks.length;
    const before = text.slice(Math.max(0, index - CHARACTERS_BEFORE), index);
    const after = text.slice(end, end + CHARACTERS_AFTER);
    // Three marks are emphasis and strong emphasis at once.
    const kinds = marks.length === 3 ? [marks.slice(1), marks.slice(2)] : [marks];
    for (const kind of kinds) {
      const opener = openers.get(kind);
      const content = opener && text.slice(opener.index + opener.marks.length, index);
      if (opener && content && canClose(marks, content, after)) {
        if (!isIdentifier(marks, content)) paired.add(opener).add(run);
        openers.delete(kind);
      } else if (canOpen(marks, before, after)) {
        openers.set(kind, run);
      }
    }
  }
  return paired;
}

function canOpen(marks: string, before: string, after: string): boolean {
  if (!/^[^\s,;)\]}]/.test(after) || (/^["']/.test(after) && before.at(-1) === after[0])) return false;
  if (marks === "~~") return !(/\d$/.test(before) && /^\d/.test(after));
  if (marks[0] === "_" && /[\p{L}\p{N}]$/u.test(before)) return false;
  const startsPhrase = PHRASE.exec(after)?.[1] === marks;
  if (ENDS_OPERAND.test(before)) {
    // `a*b` and `2**3` are arithmetic, but `un**believ**able` and `1)*First step*` are not.
    if (STARTS_UNSPACED_SCRIPT.test(after)) return true;
    return marks === "**"
      ? startsPhrase || /^\p{L}{2,}\*\*/u.test(after)
      : startsPhrase && before.endsWith(")");
  }
  if (marks[0] === "_") return true;
  if (/^(?:args|kwargs)\b(?!\*)/.test(after) || (before.endsWith("/") && after.startsWith("/"))) return false;
  if (marks !== "*" || startsPhrase) return true;
  // `3米*4米` or `f'*g`.
  const isProduct = /[\w)]'$/.test(before) || (/\p{L}$/u.test(before) && /^[\d(]/.test(after));
  return !(isProduct || BEFORE_WILDCARD.test(before) || AFTER_WILDCARD.test(after));
}

function canClose(marks: string, content: string, after: string): boolean {
  const last = content.slice(-1);
  if (/[\s([{]/.test(last) || (/[!-/:-@]/.test(last) && STARTS_WORD.test(after))) return false;
  if (marks[0] === "_") return !/^[\p{L}\p{N}{]/u.test(after);
  if (last === "/" && (GLOB_FOLDER.test(content) || after.startsWith("/"))) return false;
  // `*n*th` closes, but `*p = a*b` multiplies.
  return marks !== "*" || !STARTS_WORD.test(after) || /^\p{L}+$/u.test(content);
}

/** `__init__` or `_private_name_`, but not `__Note__`. */
const isIdentifier = (marks: string, content: string) =>
  marks[0] === "_" &&
  /^\w+$/.test(content) &&
  (content.includes("_") || (marks === "__" && !/^[A-Z][a-z]+$/.test(content)));
