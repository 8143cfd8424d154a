/** A query and a document to the ids of a prompt, for rerankers that are built on a language model. */
import { ShaderLMError } from "../../error.ts";
import { anObject } from "../../fields.ts";
import { type Encoded, encodeEnough } from "../../text/documents.ts";
import { type ModelText, refuseEmptyTemplate } from "../../text/load.ts";
import type { TextSettings } from "../pooling/modules.ts";
import { isQwen3Reranker, type Model } from "../task.ts";

/** Takes escaped texts. */
type Render = (query: string, document: string) => string;

const QWEN3_INSTRUCTION = "Given a web search query, retrieve relevant passages that answer the query";

/** The prompt that Qwen3-Reranker was trained on, for copies whose chat template is only Qwen3's usual one. */
const qwen3Prompt = (instruction: string, query: string, document: string) =>
  "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query and the Instruct " +
  'provided. Note that the answer can only be "yes" or "no".<|im_end|>\n' +
  `<|im_start|>user\n<Instruct>: ${instruction}\n<Query>: ${query}\n<Document>: ${document}<|im_end|>\n` +
  "<|im_start|>assistant\n<think>\n\n</think>\n\n";

type EncodePair = (query: string, document: string) => Encoded;

/**
 * `plain` is for a model that takes its pairs with no prompt. The template is first run by a request, so it
 * cannot fail the load.
 */
export function pairEncoder(
  model: Model,
  settings: TextSettings,
  { text, plain }: { text: ModelText; plain: EncodePair },
): EncodePair {
  let encode: EncodePair | undefined;
  return (query, document) => {
    encode ??= promptEncoder(model, settings, text) ?? plain;
    return encode(query, document);
  };
}

function promptEncoder(model: Model, settings: TextSettings, modelText: ModelText): EncodePair | undefined {
  const { chatTemplate, controls, tokenizer } = modelText;
  if (!chatTemplate) refuseEmptyTemplate(modelText);
  const render = chooseRender();
  if (!render) return undefined;
  // The score is read at the last token, so a prompt that is too long keeps what follows the document.
  const [one, other] = ["1", "two"].map((filler) => controls.encode(render(filler, filler)).reverse()) as [
    number[],
    number[],
  ];
  const shared = one.findIndex((id, index) => id !== other[index]);
  const ending = one.slice(0, shared).reverse();
  const { maxTokens } = settings;
  /** As much of a text as could fit, so that a huge one is never escaped or rendered. */
  function startOf(text: string): string {
    let start = text;
    function count(part: string): number[] {
      start = part;
      return part === text ? [] : tokenizer.encode(part);
    }
    encodeEnough(text, { count: maxTokens, encode: count });
    return controls.escapeText(start);
  }
  const encode = (query: string, document: string) =>
    controls.encode(render(startOf(query), startOf(document)), maxTokens);

  return (query, document) => {
    const ids = encode(query, document);
    if (ids.length <= maxTokens) return { ids };
    if (encode(query, "").length < maxTokens)
      return { ids: ids.slice(0, maxTokens - ending.length).concat(ending) };
    const message = `The query and the reranker's prompt leave no room for a document in a context of ${maxTokens}.`;
    throw new ShaderLMError("context-overflow", message);
  };

  function chooseRender(): Render | undefined {
    const { prompt, transformer } = settings;
    const namesRoles = /["']document["']/.test(chatTemplate?.source ?? "");
    if (!namesRoles && isQwen3Reranker(model))
      return (...pair) => qwen3Prompt(prompt || QWEN3_INSTRUCTION, ...pair);
    if (!chatTemplate || !(namesRoles || transformer.section("modality_config").has("message")))
      return undefined;

    // As sentence-transformers renders a pair.
    const variables = {
      add_generation_prompt: false,
      ...transformer.section("processing_kwargs").optional("chat_template", anObject),
    };
    const system = prompt ? [{ role: "system", content: prompt }] : [];
    const fromTemplate: Render = (query, document) =>
      chatTemplate.render(
        [...system, { role: "query", content: query }, { role: "document", content: document }],
        variables,
      );
    const shown = fromTemplate("the-query", "the-document");
    if (shown.includes("the-query") && shown.includes("the-document")) return fromTemplate;
    throw new ShaderLMError(
      "template-failed",
      `The model's chat template leaves out the "query" or the "document".`,
    );
  }
}
