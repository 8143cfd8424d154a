/** The spaces that dictated words need, to stand in a text. */

/** Scripts that put no space between words, and their punctuation. */
const UNSPACED =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}\u3000-\u303f\u30fc\uff00-\uff65]/u;
/** A straight quotation mark opens if it starts a word, and closes if it ends one. */
const OPEN_END = /(^|[\s\p{Ps}\p{Pi}¿¡]|(^|\s)["'`])$/u;
const CLOSE_START = /^($|[\s\p{Pe}\p{Pf}.,;:!?…،؟।]|["'`]($|[\s\p{P}]))/u;

function spaceBetween(left: string, right: string): string {
  const neighbours = `${[...left.slice(-2)].at(-1)}${[...right.slice(0, 2)][0]}`;
  return OPEN_END.test(left) || CLOSE_START.test(right) || UNSPACED.test(neighbours) ? "" : " ";
}

/** Returns what to insert at `caret`. */
export function spaced(words: string, { text, caret }: { text: string; caret: number }): string {
  return spaceBetween(text.slice(0, caret), words) + words + spaceBetween(words, text.slice(caret));
}
