/** Which model a request reaches. The engines here only record their calls, or say what they are told to. */
import OpenAI from "openai";
import { expect, onTestFinished, test, vi } from "vitest";
import { collect, scriptedEngine } from "../engine/testing/scripted-engine.ts";
import { bytesOf } from "../text/testing/files.ts";
import { fetchAmong } from "./router.ts";
import { listenOnLoopback } from "./server.ts";

const CAPABILITIES = {
  "owner/judge": ["chat", "completions", "tools", "rerank"],
  base: ["completions"],
  "owner/plain:Q4_K_M": ["chat", "completions"],
  caller: ["chat", "completions", "tools"],
  "./seer": ["chat", "completions", "images"],
  "owner/embeddings": ["embeddings"],
  "https://host.example/a b/": ["embeddings"],
  reranker: ["rerank", "classify"],
  classifier: ["classify"],
  whisper: ["transcribe"],
  "other-whisper": ["transcribe"],
};
const NAMES = Object.keys(CAPABILITIES);
const messages = [{ role: "user", content: "Hi" }];
const seeing = [{ role: "user", content: [{ type: "image_url", image_url: { url: "data:," } }] }];
const tools = [{ type: "function", function: { name: "f" } }];

function recording(name) {
  const create = async (body) => ({ reached: name, body });
  const engine = {
    ...{ chat: { completions: { create } }, completions: { create }, embeddings: { create } },
    ...{ rerank: create, classify: create, audio: { transcriptions: { create }, translations: { create } } },
  };
  return { name, source: `source/of-${name}`, capabilities: CAPABILITIES[name], engine };
}

async function clientOf(models) {
  const server = await listenOnLoopback((url, init) => fetchAmong(models, url, init), {
    port: 0,
    allowedOrigins: [],
    maxBodyBytesAt: () => 2 ** 23,
  });
  onTestFinished(() => server.close().closeAllConnections());
  return new OpenAI({
    baseURL: `http://127.0.0.1:${server.address().port}/v1`,
    apiKey: "none",
    maxRetries: 0,
  });
}

async function post(route, body, names = NAMES) {
  const init = { method: "POST", body: typeof body === "string" ? body : JSON.stringify(body) };
  const response = await fetchAmong(names.map(recording), `http://localhost/v1/${route}`, init);
  return { status: response.status, ...(await response.json()) };
}

test.for([
  ["chat/completions", { model: "gpt-4o", messages }, "owner/plain:Q4_K_M"],
  ["chat/completions", { messages, tools: [] }, "owner/plain:Q4_K_M"],
  ["chat/completions", { messages, tools }, "caller"],
  ["chat/completions", { messages: seeing }, "./seer"],
  ["chat/completions", { messages: seeing, tools }, "./seer"],
  ["chat/completions", { model: "./seer", messages, tools }, "./seer"],
  ["chat/completions", { model: "source/of-caller", messages }, "caller"],
  ["chat/completions", { model: "owner/judge", messages }, "owner/judge"],
  [
    "chat/completions",
    { model: 7, messages: [null, 1, { content: [null] }], tools: 1 },
    "owner/plain:Q4_K_M",
  ],
  ["chat/completions", null, "owner/plain:Q4_K_M"],
  ["completions", { model: "" }, "base"],
  ["embeddings", { model: "text-embedding-3-small" }, "owner/embeddings"],
  ["embeddings", { model: "https://host.example/a b/" }, "https://host.example/a b/"],
  ["rerank", {}, "owner/judge"],
  ["rerank", { model: "reranker" }, "reranker"],
  ["classify", {}, "classifier"],
])("%s with %j reaches %s, unchanged", async ([route, body, reached]) => {
  expect(await post(route, body)).toEqual({ status: 200, reached, body });
});

test("a reranker chats and classifies if no other model does", async () => {
  const names = ["whisper", "owner/judge", "reranker"];
  expect((await post("chat/completions", { messages }, names)).reached).toBe("owner/judge");
  expect((await post("classify", {}, names)).reached).toBe("reranker");
});

test("a form's model is read too", async () => {
  const { transcriptions, translations } = (await clientOf(NAMES.map(recording))).audio;
  const file = new File(["sound"], "a.wav");
  expect((await transcriptions.create({ model: "whisper-1", file })).reached).toBe("whisper");
  expect((await translations.create({ model: "other-whisper", file })).reached).toBe("other-whisper");
  await expect(transcriptions.create({ model: "caller", file })).rejects.toThrow(/400 .*"caller" lacks/);
});

test.for([
  ["chat/completions", { model: "whisper", messages }, `The model "whisper" lacks the capability "chat".`],
  [
    "chat/completions",
    { model: "caller", messages: seeing },
    `The model "caller" lacks the capability "images".`,
  ],
  ["chat/completions", { messages: seeing }, `No model here has the capability "images".`],
  ["embeddings", { model: "any" }, `No model here has the capability "embeddings".`],
])("%s with %j is refused, with what is served", async ([route, body, problem]) => {
  expect(await post(route, body, ["caller", "whisper"])).toEqual({
    status: 400,
    error: {
      message: `${problem} This server has "caller" (chat, completions, tools), "whisper" (transcribe).`,
      type: "invalid_request_error",
      param: null,
      code: "invalid-request",
    },
  });
});

test("a body is parsed once, and not at all past the limits", async () => {
  const parse = vi.spyOn(JSON, "parse");
  onTestFinished(() => parse.mockRestore());
  const [small, nested] = [`{ "model": "caller" }`, `{ "a": [${"[],".repeat(500_000)}[]] }`];
  expect((await post("chat/completions", small)).reached).toBe("caller");
  expect((await post("chat/completions", nested)).error.message).toContain("over its limit");
  expect(parse.mock.calls.flat().filter((text) => text === small || text === nested)).toEqual([small]);
});

test("every model is listed, and found by its id, escaped or not", async () => {
  const client = await clientOf(NAMES.map(recording));
  const { data } = await client.models.list();
  expect(data.map(({ id }) => id)).toEqual(NAMES);
  expect(await Promise.all(NAMES.map((id) => client.models.retrieve(id)))).toEqual(data);
  expect((await client.get("/models/owner/embeddings/")).id).toBe("owner/embeddings");
  for (const id of ["gpt-4o", "judge", "%"])
    await expect(client.models.retrieve(id)).rejects.toMatchObject({ status: 404, code: "model_not_found" });
  await expect(client.get("/nothing")).rejects.toMatchObject({ status: 404, code: "unknown_url" });
});

test("one model answers to every name and route", async () => {
  const client = await clientOf([recording("caller")]);
  expect((await client.models.retrieve("gpt-4o")).id).toBe("caller");
  expect((await client.post("/rerank", { body: { model: "any" } })).reached).toBe("caller");
});

test("replies and streams carry the served name, and a client that leaves stops its model", async () => {
  const [short, endless] = [
    await scriptedEngine(),
    await scriptedEngine({ script: bytesOf("x"), contextLength: 1e6 }),
  ];
  const client = await clientOf([
    { ...recording("caller"), engine: short.engine },
    { ...recording("./seer"), engine: endless.engine },
  ]);
  const { completions } = client.chat;
  expect((await completions.create({ model: "gpt-4o", messages })).model).toBe("caller");
  const chunks = await collect(await completions.create({ model: "gpt-4o", messages, stream: true }));
  expect(chunks.map(({ choices }) => choices[0].delta.content ?? "").join("")).toBe("Hello");
  expect(new Set(chunks.map(({ model }) => model))).toEqual(new Set(["caller"]));

  for await (const chunk of await completions.create({ model: "./seer", messages, stream: true })) {
    expect(chunk.model).toBe("./seer");
    break;
  }
  await vi.waitUntil(() => endless.model.requests[0]?.signal.aborted, 60_000);
});

test("a response comes from the model that a chat would go to", async () => {
  const models = [recording("whisper")];
  for (const name of ["owner/plain:Q4_K_M", "caller"])
    models.push({ ...recording(name), engine: (await scriptedEngine({ script: `I am ${name}` })).engine });
  const { responses } = await clientOf(models);
  for (const [model, name] of [
    ["gpt-4o", "owner/plain:Q4_K_M"],
    ["caller", "caller"],
  ]) {
    const body = { model, input: "Hi" };
    for (const reply of [await responses.create(body), await responses.stream(body).finalResponse()])
      expect(reply).toMatchObject({ model: name, output_text: `I am ${name}` });
  }
  await expect(responses.create({ model: "whisper", input: "Hi" })).rejects.toThrow(/400 .*"whisper" lacks/);
  const input = [{ role: "user", content: [{ type: "input_image", image_url: "data:," }] }];
  await expect(responses.create({ input })).rejects.toThrow(/No model here has the capability "images"/);
});
