import { once } from "node:events";
import { request } from "node:http";
import { connect } from "node:net";
import OpenAI from "openai";
import { expect, onTestFinished, test, vi } from "vitest";
import { collect, scriptedEngine } from "../engine/testing/scripted-engine.ts";
import { bytesOf } from "../text/testing/files.ts";
import { listenOnLoopback } from "./server.ts";

const CHAT = { model: "any", messages: [{ role: "user", content: "Hi" }] };
const MAX_BODY_BYTES = 8 * 2 ** 20;
const PAGE = "http://localhost:5173";

async function serve(options = {}) {
  const { engine, model } = await scriptedEngine(options);
  const server = await listenOnLoopback(engine.fetch, {
    port: 0,
    allowedOrigins: [PAGE],
    maxBodyBytesAt: () => MAX_BODY_BYTES,
  });
  onTestFinished(() => server.close().closeAllConnections());
  const { address, port } = server.address();
  const baseURL = `http://${address}:${port}/v1`;
  /** Unlike fetch, this may set any header, and leave the body open. */
  async function send(headers, { method = "POST", write = (call) => call.end(JSON.stringify(CHAT)) } = {}) {
    const call = request(`${baseURL}/chat/completions`, { method, headers, agent: false });
    write(call);
    const [response] = await once(call, "response");
    call.on("error", () => {}).destroy();
    return response;
  }
  return { model, address, port, send, client: new OpenAI({ baseURL, apiKey: "none", maxRetries: 0 }) };
}

test("OpenAI's client gets replies, streams, the model and errors", async () => {
  const { client, address } = await serve();
  expect(address).toBe("127.0.0.1");
  expect((await client.chat.completions.create(CHAT)).choices[0].message.content).toBe("Hello");
  const chunks = await collect(await client.chat.completions.create({ ...CHAT, stream: true }));
  expect(chunks.map((chunk) => chunk.choices[0].delta.content ?? "").join("")).toBe("Hello");
  expect((await client.models.list()).data.map(({ id }) => id)).toEqual(["test/model"]);
  await expect(client.chat.completions.create({ ...CHAT, top_p: 7 })).rejects.toBeInstanceOf(
    OpenAI.BadRequestError,
  );
});

test("a request's headers reach the routes", async () => {
  const echo = async (url, init) => Response.json(Object.fromEntries(new Request(url, init).headers));
  const server = await listenOnLoopback(echo, { port: 0, allowedOrigins: [], maxBodyBytesAt: () => 9 });
  onTestFinished(() => server.close().closeAllConnections());
  const headers = { "user-agent": "ai-sdk/openai", "content-type": "multipart/form-data; boundary=é" };
  const reply = await fetch(`http://127.0.0.1:${server.address().port}/v1`, { method: "POST", headers });
  expect(await reply.json()).toMatchObject(headers);
});

test("a prediction reaches the model as tokens, and its counts come back", async () => {
  const { client, model } = await serve();
  const content = ["Hel", "lo"].map((text) => ({ type: "text", text }));
  const { usage } = await client.chat.completions.create({
    ...CHAT,
    prediction: { type: "content", content },
  });
  expect(model.requests[0].prediction).toEqual(bytesOf("Hello"));
  expect(usage.completion_tokens_details).toEqual({
    accepted_prediction_tokens: 0,
    rejected_prediction_tokens: 0,
  });
});

test("only a loopback Host and an allowed Origin reach the model", async () => {
  const { send, port, model } = await serve();
  for (const headers of [
    { host: `site.example:${port}` },
    { host: "localhost.site.example" },
    { origin: "https://site.example" },
    { origin: "http://localhost:5174" },
    { origin: "null" },
  ]) {
    const response = await send(headers);
    expect([response.statusCode, response.headers["access-control-allow-origin"]]).toEqual([403, undefined]);
  }
  expect(model.requests).toEqual([]);

  expect((await send({ host: `LOCALHOST:${port}` })).statusCode).toBe(200);
  expect(await send({ origin: PAGE })).toMatchObject({
    statusCode: 200,
    headers: { "access-control-allow-origin": PAGE },
  });
  const preflight = { origin: PAGE, "access-control-request-headers": "authorization" };
  expect(await send(preflight, { method: "OPTIONS", write: (call) => call.end() })).toMatchObject({
    statusCode: 204,
    headers: { "access-control-allow-headers": "authorization" },
  });
});

test("a body over the limit is refused before it ends, declared or not", async () => {
  const { send, client } = await serve();
  const declared = await send(
    { "content-length": MAX_BODY_BYTES + 1 },
    { write: (call) => call.flushHeaders() },
  );
  const chunked = await send({}, { write: (call) => call.write(Buffer.alloc(MAX_BODY_BYTES + 1)) });
  expect([declared.statusCode, chunked.statusCode]).toEqual([413, 413]);
  const messages = [{ role: "user", content: "x".repeat(MAX_BODY_BYTES) }];
  await expect(client.chat.completions.create({ ...CHAT, messages })).rejects.toThrow(/413.*at most/);
});

test.each([false, true])("a client that goes away ends its request (stream: %s)", async (stream) => {
  const { client, model } = await serve({ script: bytesOf("x"), contextLength: 1e6 });
  const leave = new AbortController();
  const reply = client.chat.completions.create({ ...CHAT, stream }, { signal: leave.signal }).catch(() => {});
  await vi.waitUntil(() => model.tokenCount > 0, 60_000);
  leave.abort();
  await reply;
  const next = await client.chat.completions.create({ ...CHAT, max_tokens: 2 });
  expect(next.choices[0].message.content).toBe("xx");
  expect(model.tokenCount).toBeLessThan(5e5);
});

/** A request as bytes, for what no client library sends. */
const rawRequest = (headers, body) =>
  ["POST /v1/chat/completions HTTP/1.1", ...headers, `Content-Length: ${body.length}`, "", body].join("\r\n");

test.each([false, true])(
  "a client that leaves ends all its pipelined requests (stream: %s)",
  async (stream) => {
    const { client, model, port } = await serve({ script: bytesOf("x"), contextLength: 1e5 });
    const socket = connect(port, "127.0.0.1").resume();
    socket.write(rawRequest(["Host: localhost"], JSON.stringify({ ...CHAT, stream })).repeat(2));
    await vi.waitUntil(() => model.tokenCount > 0, 60_000);
    socket.destroy();
    await client.chat.completions.create({ ...CHAT, max_tokens: 2 });
    expect(model.tokenCount).toBeLessThan(9e4);
  },
);

test.each([
  [413, ["Host: localhost"]],
  [403, ["Host: localhost", "Origin: null"]],
  [403, []],
  [417, ["Host: localhost", "Expect: much"]],
  [431, ["Host: localhost", `Cookie: ${"a".repeat(20_000)}`]],
  [400, ["Host: localhost", "No colon"]],
])("a client that reads only after its whole upload gets the status %i (%#)", async (status, headers) => {
  const { port } = await serve();
  const socket = connect({ port, host: "127.0.0.1", allowHalfOpen: true }).pause();
  const upload = rawRequest([...headers, "Connection: close"], "x".repeat(2 * MAX_BODY_BYTES));
  await new Promise((resolve, reject) =>
    socket.on("error", reject).write(upload, (error) => (error ? reject(error) : resolve())),
  );
  const reply = (await socket.toArray()).join("");
  expect(reply).toMatch(new RegExp(`^HTTP/1.1 ${status} .*"error"`, "s"));
});

const halfOpen = (port) => connect({ port, host: "127.0.0.1", allowHalfOpen: true });
const declaring = (length, ...headers) =>
  rawRequest(["Host: localhost", ...headers], "").replace("Length: 0", `Length: ${length}`);

test.each([
  ["a body that ends early", `${declaring(9)}{`, ["400"]],
  ["a body that is too long and ends early", `${declaring(1e9)}{`, ["413"]],
  ["headers that end early", "POST / HTTP/1.1\r\nHo", ["400"]],
  ["an offer of a body that is too long", declaring(1e9, "Expect: 100-continue"), ["413"]],
  ["an offer from a foreign page", declaring(9, "Expect: 100-continue", "Origin: null"), ["403"]],
  ["an offer that is not kept", declaring(9, "Expect: 100-continue"), ["100", "400"]],
  ["CONNECT", "CONNECT localhost:1 HTTP/1.1\r\nHost: localhost\r\n\r\n", ["405"]],
])("a client that sends %s and then only reads gets its status", async (_, upload, statuses) => {
  const { port } = await serve();
  const reply = (await halfOpen(port).end(upload).toArray()).join("");
  expect(reply.match(/(?<=HTTP\/1.1 )\d+/g)).toEqual(statuses);
});

test.each([
  [false, "400"],
  [true, "200"],
])("garbage after a request ends it, though the client stays (stream: %s)", async (stream, status) => {
  const { client, model, port } = await serve({ script: bytesOf("x"), contextLength: 1e5 });
  let reply = "";
  const socket = halfOpen(port).on("data", (data) => {
    reply += data;
  });
  socket.write(rawRequest(["Host: localhost"], JSON.stringify({ ...CHAT, stream })));
  await vi.waitUntil(() => model.tokenCount > 0, 60_000);
  socket.write("BAD\r\n\r\n");
  await once(socket, "end");
  await client.chat.completions.create({ ...CHAT, max_tokens: 2 });
  expect(reply.match(/(?<=HTTP\/1.1 )\d+/g)).toEqual([status]);
  expect(model.tokenCount).toBeLessThan(9e4);
});

test("requests run together, and a client that leaves stops only its own", async () => {
  const script = ({ sampling }) => bytesOf(`${sampling.seed}`);
  const { client, model } = await serve({ script, maxConcurrency: 16 });
  let release = () => {};
  model.gate = new Promise((resolve) => {
    release = resolve;
  });
  const leaving = await client.chat.completions.create({ ...CHAT, seed: 0, stream: true });
  const seeds = Array.from({ length: 40 }, (_, index) => 10 + index);
  const replies = seeds.map((seed) => client.chat.completions.create({ ...CHAT, seed, max_tokens: 4 }));
  await vi.waitUntil(() => model.runningCount === 16 && model.waitingCount === 25, 60_000);
  leaving.controller.abort();
  await vi.waitUntil(() => model.requests[0].signal.aborted, 60_000);
  release();
  const contents = (await Promise.all(replies)).map(({ choices }) => choices[0].message.content);
  expect(contents).toEqual(seeds.map((seed) => `${seed}${seed}`));
});
