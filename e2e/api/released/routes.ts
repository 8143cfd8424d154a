/** The routes and statuses of `engine.fetch`. Nothing is sent to the hosts that are named here. */
import assert from "node:assert/strict";
import { test } from "node:test";
import type { Engine } from "shaderlm";
import { heedsSignal, matches } from "./assertions.ts";
import { ONLY_A, USAGE } from "./completions.ts";

export const post = (body: object): RequestInit => ({ method: "POST", body: JSON.stringify(body) });

export async function answers(pending: Promise<Response>, status: number, body: object): Promise<void> {
  const response = await pending;
  matches({ body: await response.json(), status: response.status }, { body, status });
}

export async function useRoutes(engine: Engine, embedder: Engine): Promise<void> {
  const { fetch } = engine;
  const forced = { logit_bias: ONLY_A, max_tokens: 1 };
  const chat = { ...forced, messages: [{ role: "user", content: "Hi" }] };

  await test("fetch: every route, by string, URL or Request", async () => {
    const reply = { object: "chat.completion", choices: [{ message: { content: "a" } }], usage: USAGE };
    await answers(fetch("/v1/chat/completions", post(chat)), 200, reply);
    const url = new URL("http://localhost/v1/completions");
    await answers(fetch(url, post({ ...forced, prompt: "Hi" })), 200, { choices: [{ text: "a" }] });
    const request = new Request("http://localhost/v1/embeddings", post({ input: "Hi", dimensions: 1 }));
    await answers(embedder.fetch(request), 200, { data: [{ embedding: [Number] }] });
    const model = { id: String, object: "model", created: Number, owned_by: String };
    await answers(fetch("/v1/models"), 200, { object: "list", data: [model] });
    await answers(fetch("/v1/models/any"), 200, model);
  });

  await test("fetch: server-sent events", async () => {
    const response = await fetch("/v1/chat/completions", post({ ...chat, stream: true }));
    assert.match(response.headers.get("content-type") ?? "", /^text\/event-stream/);
    const events = Array.from(
      (await response.text()).matchAll(/^data: (.*)\n\n/gm),
      ([, data]) => data ?? "",
    );
    matches(JSON.parse(events[0] ?? ""), { object: "chat.completion.chunk" });
    assert.equal(events.at(-1), "[DONE]");
  });

  await test("fetch: the fields that clients send and the types leave out", async () => {
    const labels = { user: "Ann", metadata: { a: "b" }, safety_identifier: "a", prompt_cache_key: "a" };
    const idle = { ...labels, store: false, service_tier: "auto", modalities: ["text"], tools: [] };
    const completion = {
      ...forced,
      ...idle,
      prompt: "Hi",
      best_of: 1,
      echo: false,
      suffix: "",
      logprobs: false,
    };
    await answers(fetch("/v1/completions", post(completion)), 200, { choices: [{ text: "a" }] });

    const earlier = {
      role: "assistant",
      content: "A",
      reasoning: "Hm",
      refusal: null,
      annotations: [],
      parsed: {},
    };
    const body = { ...forced, ...idle, messages: [earlier], stream_options: { include_obfuscation: false } };
    const usage = { prompt_tokens: "assistantHmA".length };
    await answers(fetch("/v1/chat/completions", post(body)), 200, { usage });
  });

  await test("fetch: failures and an abort", async () => {
    const failure = (code: string) => ({
      error: { code, message: String, type: "invalid_request_error" },
    });
    const overflow = post({ prompt: "a".repeat(600) });
    await answers(fetch("/v1/completions", post({})), 400, failure("invalid-request"));
    await answers(fetch("/v1/completions", overflow), 400, failure("context_length_exceeded"));
    const refused = post({ ...chat, chat_template_kwargs: { refuse: true } });
    await answers(fetch("/v1/chat/completions", refused), 400, failure("template-failed"));
    await answers(fetch("/v1/no-such-route"), 404, failure("unknown_url"));
    await answers(fetch("/v1/completions"), 405, failure("method_not_allowed"));
    await heedsSignal((options) => fetch("/v1/models", options));
  });
}
