/** The random checkpoints' vocabulary, as checkpoints/vocabulary.py writes it. */

/** The first tokens are the characters from "!" to "~". None merges, so n of them are n tokens. */
export const CHARACTER_TOKENS = 94;

/** From here on, token n reads " n". Only ids can ask for one, since that text is several tokens. */
export const FIRST_NUMBER_TOKEN = CHARACTER_TOKENS + 3;

export function tokenText(id: number): string {
  return id < CHARACTER_TOKENS
    ? String.fromCharCode(33 + id)
    : ([" ", "\n", "  "][id - CHARACTER_TOKENS] ?? ` ${id}`);
}
