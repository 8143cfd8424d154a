/** Which keys need no quotes, in a notation such as Gemma's or Python's. Its grammar and its parser must agree. */

/** No surrogates, since the reply's reader writes control tokens as lone surrogates. */
export const KEY_CHARACTER = /^[^{}[\](),:="'<>\n\p{Surrogate}]/u;

export function isPlainKey(key: string): boolean {
  return /^[^\s/]/.test(key) && key === key.trim() && [...key].every((each) => KEY_CHARACTER.test(each));
}
