/** An adapter may change only one side of a tied table. The other side then needs a name of its own. */
import type { Catalog, CatalogEntry } from "../../graph/scope.ts";
import { EMBEDDING, HEAD, plainName } from "./names.ts";

const FINAL_NORM = /(norm|embedding_norm|ln_f)\.weight$/;
const WHISPER_EMBEDDING = "model.decoder.embed_tokens.weight";
const WHISPER_HEAD = "proj_out.weight";

interface TiedTable {
  /** The one table that the base stores. */
  readonly original: readonly [name: string, entry: CatalogEntry];
  /** The name under which a model looks for the other side. */
  readonly otherName: string;
}

/** Undefined if the base stores both an embedding and a head, or neither. */
export function tiedTable(catalog: Catalog): TiedTable | undefined {
  const find = (test: (plain: string) => boolean) => [...catalog].find(([name]) => test(plainName(name)));
  const [embedding, head] = [EMBEDDING, HEAD].map((name) => find((plain) => plain === name));
  if (embedding && !head) return { original: embedding, otherName: headBeside(embedding[0]) };
  if (!head || embedding) return undefined;
  if (head[0] === WHISPER_HEAD) return { original: head, otherName: WHISPER_EMBEDDING };
  // The embedding has the prefix of the final norm.
  const [norm] = find((plain) => FINAL_NORM.exec(plain)?.index === 0) ?? [];
  const otherName = norm?.replace(FINAL_NORM, norm.includes("ln_f") ? "wte.weight" : EMBEDDING);
  return otherName ? { original: head, otherName } : undefined;
}

function headBeside(embedding: string): string {
  if (embedding.includes("decoder.embed_tokens.")) return WHISPER_HEAD;
  return embedding.startsWith("language_model.model.") ? `language_model.${HEAD}` : HEAD;
}
