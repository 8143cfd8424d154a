/** Seeded random prompts that a prefix cache cannot serve, however many conversations it keeps. */
import type { Request } from "./page/contender.ts";
import { CHARACTER_TOKENS, FIRST_NUMBER_TOKEN } from "./vocabulary.ts";

export type NextPrompt = (length: number, asText?: boolean) => Required<Pick<Request, "prompt" | "cached">>;

/** How many tokens a prompt may share with another when its first token is not unique. */
const CHANCE_TOKENS = 2;

/**
 * Each prompt starts with a token of its own while there are any, and its second token counts the laps.
 * Text can start only with a character. Without `vocabularySize`, every prompt is fit for text.
 */
export function freshPrompts(vocabularySize?: number): NextPrompt {
  let state = 1;
  const randomCharacter = () => {
    state = (state * 48271) % 0x7fffffff;
    return state % CHARACTER_TOKENS;
  };
  const characters = { first: 0, size: CHARACTER_TOKENS, used: 0 };
  // The last token ends a reply.
  const numbers = vocabularySize
    ? { first: FIRST_NUMBER_TOKEN, size: vocabularySize - 1 - FIRST_NUMBER_TOKEN, used: 0 }
    : characters;

  return (length, asText) => {
    const starts = asText ? characters : numbers;
    const count = starts.used++;
    const lap = Math.floor(count / starts.size);
    const rest = Array.from({ length: length - 2 }, randomCharacter);
    // The prompt of the accuracy check starts with a character too.
    const isAlone = lap === 0 && starts !== characters;
    return {
      prompt: [starts.first + (count % starts.size), lap % CHARACTER_TOKENS, ...rest],
      cached: { least: 0, most: isAlone ? 0 : CHANCE_TOKENS },
    };
  };
}
