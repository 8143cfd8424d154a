/**
 * Several engines behind one `fetch`. The router is a set of endpoints under the engine's own HTTP layer, so a body is
 * parsed once and within that layer's limits, and a model is chosen from the parsed fields.
 */
import { unescape as unescapeUrl } from "node:querystring";
import type { Engine } from "../engine/types.ts";
import { ShaderLMError } from "../error.ts";
import { anObject, type Json } from "../fields.ts";
import { answer, errorBody } from "../openai/http.ts";
import type { Endpoints, RequestOptions } from "../openai/types.ts";
import type { Capability } from "../runtime/info.ts";

export interface ServedModel {
  /** Its id in requests, replies and `/v1/models`. */
  name: string;
  /** What it was loaded from. A request may name that too. */
  source: string;
  capabilities: Capability[];
  engine: Engine;
}

type Create = (body: never, options?: RequestOptions) => Promise<object | string>;

/** Some rerankers and classifiers can also generate text, which is not what they are served for. */
export function isLanguageModel({ capabilities }: Pick<ServedModel, "capabilities">): boolean {
  return capabilities.includes("completions") && !capabilities.some((each) => /rerank|classify/.test(each));
}

export async function fetchAmong(models: ServedModel[], url: string, init?: RequestInit): Promise<Response> {
  const request = new Request(url, init);
  const path = unescapeUrl(new URL(url).pathname);
  const named = models.find(({ name }) => ["", "/"].some((end) => path.endsWith(`/models/${name}${end}`)));
  const usual = hostOf(named ?? (models[0] as ServedModel));
  const host = {
    ...usual,
    engine: { ...usual.engine, ...endpointsAmong(models) },
    // The Responses route needs its model's name and tokenizer too.
    hostForChat: (chat: object) => hostOf(choose(models, "chat", chat as Json)),
  };
  const response = await answer(request, host);
  if (request.method !== "GET" || !response.ok || models.length === 1) return response;

  // The HTTP layer knows of one model, and gives it for any id.
  const body = await response.json();
  if (body.object === "list")
    return Response.json({ ...body, data: models.map(({ name }) => ({ ...body.data[0], id: name })) });
  if (named) return Response.json(body);
  const message = `There is no model at ${path}. ${listing(models)}`;
  return Response.json(errorBody(404, message, "model_not_found"), { status: 404 });
}

const hostOf = ({ engine, name }: ServedModel) => ({ engine, modelName: name });

function endpointsAmong(models: ServedModel[]): Endpoints {
  function routed<Own extends Create>(capability: Capability, createOf: (engine: Engine) => Own): Own {
    const create: Create = async (body, options) => {
      const { engine, name } = choose(models, capability, anObject.accepts(body) ? body : {});
      return withModelName(await createOf(engine)(body, options), name);
    };
    return create as Own;
  }
  return {
    chat: { completions: { create: routed("chat", (engine) => engine.chat.completions.create) } },
    completions: { create: routed("completions", (engine) => engine.completions.create) },
    embeddings: { create: routed("embeddings", (engine) => engine.embeddings.create) },
    rerank: routed("rerank", (engine) => engine.rerank),
    classify: routed("classify", (engine) => engine.classify),
    audio: {
      transcriptions: { create: routed("transcribe", (engine) => engine.audio.transcriptions.create) },
      translations: { create: routed("transcribe", (engine) => engine.audio.translations.create) },
    },
  };
}

/** `body` is not checked yet: the chosen engine does that. */
function choose(models: ServedModel[], route: Capability, body: Json): ServedModel {
  // A model on its own says best why it cannot answer.
  if (models.length === 1) return models[0] as ServedModel;
  const needs: Capability[] = route === "chat" && hasImage(body) ? [route, "images"] : [route];
  const named =
    models.find(({ name }) => name === body.model) ?? models.find(({ source }) => source === body.model);
  const able = (named ? [named] : models).filter(({ capabilities }) =>
    needs.every((need) => capabilities.includes(need)),
  );
  // A reranker may also classify or chat, but a model that is made for that goes first.
  const isMadeFor = (model: ServedModel) =>
    route === "classify"
      ? !model.capabilities.includes("rerank")
      : route === "rerank" || isLanguageModel(model);
  const takesTools = ({ capabilities }: ServedModel) =>
    listOf(body.tools).length === 0 || capabilities.includes("tools");
  const [first] = preferring(preferring(able, isMadeFor), takesTools);
  if (first) return first;

  const lacking = needs.find((need) => !named?.capabilities.includes(need));
  const problem = named
    ? `The model "${named.name}" lacks the capability "${lacking}".`
    : `No model here has the capability "${needs.at(-1)}".`;
  throw new ShaderLMError("invalid-request", `${problem} ${listing(models)}`);
}

const preferring = (models: ServedModel[], isBetter: (model: ServedModel) => boolean) =>
  models.some(isBetter) ? models.filter(isBetter) : models;

const listOf = (value: unknown): (Json | null)[] => (Array.isArray(value) ? value : []);

const hasImage = ({ messages }: Json) =>
  listOf(messages).some((message) => listOf(message?.content).some((part) => part?.type === "image_url"));

const listing = (models: ServedModel[]) =>
  `This server has ${models.map(({ name, capabilities }) => `"${name}" (${capabilities.join(", ")})`).join(", ")}.`;

/** An engine's replies name its source, which two of the models may share. */
function withModelName(reply: object | string, model: string): object | string {
  if (typeof reply === "string") return reply;
  if (!(Symbol.asyncIterator in reply)) return "model" in reply ? { ...reply, model } : reply;
  return (async function* () {
    for await (const chunk of reply as AsyncIterable<object>) yield withModelName(chunk, model);
  })();
}
