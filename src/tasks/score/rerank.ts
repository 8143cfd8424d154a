import type { InTurn } from "../../runtime/turns.ts";
import type { Encoded } from "../../text/documents.ts";
import type { PoolingRunner } from "../pooling/runner.ts";
import type { Handlers } from "../task.ts";

/** For a "score" head that gives one logit. */
export function rerankHandler(
  encodePair: (query: string, document: string) => Encoded,
  inTurn: InTurn<Pick<PoolingRunner<"score">, "run">>,
): Handlers["rerank"] {
  return async ({ query, documents }, { signal }) => {
    const job = { inputs: documents, encode: (document: string) => encodePair(query, document), signal };
    const { rows, tokenCount } = await inTurn((runner) => runner.run("score", job), signal);
    return { results: rows.map(([logit]) => logit as number), tokenCount };
  };
}
