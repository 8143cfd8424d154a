/** The rerank and classify endpoints, in the caller's thread: they check a request, and shape the reply. */
import { anObject, aString, check, Fields, integerFrom, rule } from "../fields.ts";
import type { ScoreInput } from "../protocol/backend.ts";
import { type EndpointHost, inputUsage, MAX_INPUTS, requestSignal } from "./host.ts";
import type { Endpoints } from "./types.ts";

const CODE = "invalid-request";

const isShortList = (value: unknown) => Array.isArray(value) && value.length <= MAX_INPUTS;
const someDocuments = rule<unknown[]>(`an array of up to ${MAX_INPUTS} documents`, isShortList);
const aDocument = rule<string | { text: string }>(`a string, or an object with a "text"`, (value) =>
  aString.accepts(anObject.accepts(value) ? value.text : value),
);
const someInputs = rule<string | unknown[]>(
  `a string, or an array of up to ${MAX_INPUTS} strings or pairs`,
  (value) => aString.accepts(value) || isShortList(value),
);
const anInput = rule<string | [string, string]>(
  "a string, or a pair of strings",
  (value) =>
    aString.accepts(value) ||
    (Array.isArray(value) && value.length === 2 && [...value].every(aString.accepts)),
);

export function scoreEndpoints({ call, modelName }: EndpointHost): Pick<Endpoints, "rerank" | "classify"> {
  return {
    async rerank(body, options) {
      const fields = new Fields(body, "the request", CODE);
      const query = fields.text("query");
      const documents = Array.from(fields.required("documents", someDocuments), (given, index) => {
        const document = check(given, aDocument, `documents[${index}]`, CODE);
        return typeof document === "string" ? document : document.text;
      });
      const count = fields.optional("top_n", integerFrom(1));
      fields.skip("model", "user");
      fields.refuseTheRest({ return_documents: false });

      const { results, tokenCount } = await call(
        "rerank",
        { query, documents },
        { signal: requestSignal(options) },
      );
      // By logit, since the sigmoid rounds large ones to the same score.
      const ranked = [...results.entries()].sort(([, a], [, b]) => b - a).slice(0, count);
      return {
        model: modelName,
        results: ranked.map(([index, logit]) => ({ index, relevance_score: 1 / (1 + Math.exp(-logit)) })),
        usage: inputUsage(tokenCount),
      };
    },

    async classify(body, options) {
      const fields = new Fields(body, "the request", CODE);
      const given = fields.required("input", someInputs);
      const inputs = Array.from(typeof given === "string" ? [given] : given, (each, index): ScoreInput => {
        const input = check(each, anInput, `input[${index}]`, CODE);
        return typeof input === "string" ? [input] : [...input];
      });
      fields.skip("model", "user");
      fields.refuseTheRest();

      const { results, tokenCount } = await call("classify", inputs, {
        signal: requestSignal(options),
      });
      const data = results.map((result, index) => ({ index, ...result }));
      return { model: modelName, data, usage: inputUsage(tokenCount) };
    },
  };
}
