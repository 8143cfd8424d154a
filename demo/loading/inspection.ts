/** Finds out from a model's headers whether it can chat here, and what it would take. */

import { type EngineOptions, inspectModel, ShaderLMError, type SupportedModel } from "shaderlm";
import { explainLoad, type Fault } from "../faults/fault.ts";
import { hasUser } from "./address.ts";
import { type Choice, locate } from "./choice.ts";
import { noteOffer, withTag } from "./gguf-offer.ts";

export type Verdict = { model: SupportedModel; fault?: undefined } | { model?: undefined; fault: Fault };

const SHORTEST_CONTEXT = 2;

const HAS_USER =
  "A browser cannot download from an address with a user name or password in it. Leave them out.";
const BASE_MODEL =
  "This is a base model: it continues text, and cannot chat. Look for its Instruct or Chat version.";
const NO_GENERATOR = "This model embeds, reranks or classifies text, and cannot chat. Choose another.";
const SPEECH_MODEL =
  "This model is for dictation, and cannot chat. Load a chat model, and press the microphone in its message box. " +
  "The speech model is chosen in the settings.";

/** The model's `contextLength` is that of the options, or its own limit if that is less. */
export async function inspect(choice: Choice, options: EngineOptions): Promise<Verdict> {
  if (!choice.files && hasUser(choice.name)) return { fault: { text: HAS_USER, control: "source" } };
  try {
    const model = await inspectCapped(choice, options);
    const { capabilities } = model;
    if (capabilities.includes("transcribe")) return { fault: { text: SPEECH_MODEL, control: "speechModel" } };
    // A reranker that is a language model has a template too, but only for its own question.
    const isScorer = capabilities.includes("rerank") || !capabilities.includes("completions");
    if (!isScorer && capabilities.includes("chat")) return { model };
    return { fault: { text: isScorer ? NO_GENERATOR : BASE_MODEL, control: "model" } };
  } catch (error) {
    return { fault: explainLoad(error, withTag(choice)) };
  }
}

async function inspectCapped(choice: Choice, options: EngineOptions): Promise<SupportedModel> {
  const place = locate(choice);
  async function inspectAt(contextLength: number | undefined) {
    const found = await inspectModel(place.source, { ...place.options, ...options, contextLength });
    noteOffer(choice, found);
    if (found.supported) return found;
    throw new ShaderLMError(found.code, found.reason);
  }
  const wanted = options.contextLength;
  try {
    return await inspectAt(wanted);
  } catch (error) {
    if (!wanted || !(error instanceof ShaderLMError) || error.code !== "invalid-option") throw error;
    // The context may be too long, so this finds the model's limit. If another option is invalid, it throws too.
    const shortest = await inspectAt(SHORTEST_CONTEXT);
    if (!shortest.capabilities.includes("chat")) return shortest;
    return inspectAt(Math.min(wanted, shortest.maxPositions));
  }
}
