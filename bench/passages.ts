/** Texts of an exact number of tokens, for a model with a WordPiece vocabulary. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Tokenizer } from "@huggingface/tokenizers";

/** [CLS] and [SEP]. */
export const SPECIAL_TOKENS = 2;

/** Words come by Zipf's law from the vocabulary, which lists the commonest first. Some get an ending or a comma. */
export function textWriter(folder: string): (tokenCount: number) => string {
  const definition = JSON.parse(readFileSync(join(folder, "tokenizer.json"), "utf8"));
  const tokenizer = new Tokenizer(definition, {});
  const tokens = Object.keys(definition.model.vocab);
  const words = tokens.filter((token) => /^[a-z]{2,}$/.test(token));
  const endings = tokens.flatMap((token) => /^##([a-z]+)$/.exec(token)?.[1] ?? []);
  let seed = 1;
  const random = () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed / 2_147_483_647;
  };
  const draw = (list: string[]) => list[Math.floor(list.length ** random()) - 1];
  return (tokenCount) => {
    const written: string[] = [];
    for (let room = tokenCount; room > 0; ) {
      const word = `${draw(words)}${random() < 0.1 ? draw(endings) : ""}${random() < 0.1 ? "," : ""}`;
      const count = tokenizer.tokenize(word).length;
      if (count > room) continue;
      written.push(word);
      room -= count;
    }
    return written.join(" ");
  };
}
