/** Pictures on the command line. The commands on tiny checkpoints are in images.large.test.ts. */
import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { pathToFileURL } from "node:url";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { FIXTURES, fixture } from "../../e2e/images/files/testing/readers.ts";
import { listen } from "../../e2e/support/loopback.ts";
import { ShaderLMError } from "../error.ts";
import { attachFile, attachTyped, withinImageLimits, wordsOf } from "./attachments.ts";
import { converse, runChat } from "./chat.ts";
import { progressBar } from "./terminal.ts";

const folder = mkdtempSync(join(tmpdir(), "shaderlm-"));
afterAll(() => rmSync(folder, { recursive: true }));
const [ODD, PLAIN, DAMAGED] = ["Ann's cat (1).jpg", "plain.png", "damaged.png"].map((name) =>
  join(folder, name),
);
copyFileSync(join(FIXTURES, "plain.jpg"), ODD);
copyFileSync(join(FIXTURES, "plain.png"), PLAIN);
writeFileSync(DAMAGED, fixture("plain.png").fill(0, 630, 660));
const [JPEG_BYTES, PNG_BYTES] = ["plain.jpg", "plain.png"].map((name) => fixture(name).length);

test.each([
  ["as it is", ODD],
  ["in double quotes", `"${ODD}"`],
  ["in single quotes", `'${ODD.replace("'", "'\\''")}'`],
  ["with backslashes", ODD.replace(/[' ()]/g, "\\$&")],
  ["from home", "~/Ann's cat (1).jpg"],
  ["as a URL", `${pathToFileURL(ODD)}`],
])("a path is understood %s", async (_, typed) => {
  vi.stubEnv("HOME", folder);
  const parts = await attachTyped(typed).finally(vi.unstubAllEnvs);
  expect(parts.map(({ image_url }) => image_url.url.size)).toEqual([JPEG_BYTES]);
});

test.each([
  ["win32", ["C:\\My photos\\a.jpg", "b c.jpg", "D:\\d.jpg"]],
  ["linux", ["C:\\My photos\\a.jpg", "b c.jpg", "D:d.jpg"]],
])("quoted paths are split on %s", (platform, words) => {
  expect(wordsOf(`"C:\\My photos\\a.jpg" 'b c.jpg' D:\\d.jpg`, platform)).toEqual(words);
});

/** Gives each request's messages, with an image as its size. The engine fails at the question "fail". */
async function chat(input: string, { isTTY = true, capabilities = ["images"], images = [] } = {}) {
  const requests = [];
  async function* create({ messages }) {
    const shown = messages.map(
      ({ content }) => content.map?.((part) => part.text ?? part.image_url.url.size) ?? content,
    );
    requests.push(shown);
    if (shown.flat().includes("fail")) throw new ShaderLMError("context-overflow", "Too long.");
    yield { choices: [{ delta: { content: "Yes" } }] };
  }
  const [stdin, stdout, stderr] = [
    Object.assign(new PassThrough(), { isTTY }),
    new PassThrough(),
    new PassThrough(),
  ];
  stdin.end(input);
  const engine = { info: { capabilities }, chat: { completions: { create } } };
  await converse(engine, { messages: [] }, { stdin, stdout, stderr }, images);
  return { requests, notes: `${stderr.read()}` };
}

test("images go with the next message, and stay in the conversation", async () => {
  const images = [await attachFile(PLAIN)];
  const { requests } = await chat(`one\n/image "${ODD}" ${PLAIN}\n\ntwo\n/images\n`, {
    isTTY: false,
    images,
  });
  expect(requests.at(-1)).toEqual([
    [PNG_BYTES, "one"],
    "Yes",
    [JPEG_BYTES, PNG_BYTES, "two"],
    "Yes",
    "/images",
  ]);
});

test("a bad picture or a failed turn is left out, and a person goes on", async () => {
  const lines = [PLAIN, DAMAGED, folder, join(folder, "no such.jpg"), ""].map((path) => `/image ${path}\n`);
  const { requests, notes } = await chat(`${lines.join("")}one\n/image ${ODD}\nfail\ntwo\n`);
  expect(requests.at(-1)).toEqual([[PNG_BYTES, "one"], "Yes", "two"]);
  expect(notes).toMatch(
    /damaged.png is a corrupt.*not a file.*no such.jpg does not exist.*Name a file.*left out.*Too long/s,
  );
});

test("past 64 pictures or 512 MiB, the oldest turns go", async () => {
  const turns = Array.from({ length: 66 }, (_, turn) => `/image ${PLAIN}\n${turn}\n`);
  const { requests } = await chat(turns.join(""), { isTTY: false });
  expect(requests.at(-1)).toHaveLength(127);
  expect(requests.at(-1)[0]).toEqual([PNG_BYTES, "2"]);

  const asking = (mebibytes) => ({
    role: "user",
    content: [{ type: "image_url", image_url: { url: { size: mebibytes * 2 ** 20 } } }],
  });
  const [system, yes] = ["system", "assistant"].map((role) => ({ role, content: "Yes" }));
  const newest = [asking(500), yes, asking(12)];
  expect(withinImageLimits([system, asking(1), yes, ...newest])).toEqual([system, ...newest]);
  expect(withinImageLimits([system, asking(1), yes, asking(513)])).toEqual([system, asking(513)]);
});

test("an address is one word among several", async () => {
  const host = await listen((request, response) => response.end(fixture(request.url.slice(1))));
  onTestFinished(host.close);
  const parts = await attachTyped(`${host.url}/plain.jpg ${PLAIN} ${host.url}/plain.png`);
  expect(parts.map(({ image_url }) => image_url.url.size)).toEqual([JPEG_BYTES, PNG_BYTES, PNG_BYTES]);
});

test("Ctrl+C stops a picture's download, and the chat goes on", async () => {
  const [stdin, stdout, stderr] = [0, 1, 2].map(() => Object.assign(new PassThrough(), { isTTY: true }));
  const host = await listen((_, response) => {
    response.once("close", () => stdin.end("Hi\r"));
    stdin.write("\x03");
  });
  onTestFinished(host.close);
  const create = vi.fn(() => []);
  stdin.write(`/image ${host.url}/stalled.png\r`);
  const engine = { info: { capabilities: ["images"] }, chat: { completions: { create } } };
  await converse(engine, { messages: [] }, { stdin, stdout, stderr });
  expect(create.mock.lastCall[0].messages).toEqual([{ role: "user", content: "Hi" }]);
  expect(`${stderr.read()}`).not.toContain("could not be fetched");
});

test("an image that cannot be used ends a pipe", async () => {
  await expect(chat(`/image ${PLAIN}\nHi\n`, { isTTY: false, capabilities: [] })).rejects.toThrow(
    "takes no images",
  );
  await expect(chat(`/image ${PLAIN}\n`, { isTTY: false })).rejects.toThrow("no message");
});

test("--image is checked before the model loads", async () => {
  await expect(runChat(["./absent-model", "--image", DAMAGED])).rejects.toThrow(
    "damaged.png is a corrupt PNG",
  );
});

test("the progress bar names the image encoder, and draws nothing while it is hidden", () => {
  const terminal = Object.assign(new PassThrough(), { isTTY: true });
  const bar = progressBar(terminal);
  const progress = {
    part: "vision",
    phase: "weights",
    status: "loading",
    receivedBytes: 1e6,
    totalBytes: 4e6,
  };
  bar.setShown(false);
  bar.show(progress);
  expect(terminal.read()).toBeNull();
  bar.setShown(true);
  bar.show(progress);
  expect(`${terminal.read()}`).toContain("25% of 4 MB for the image encoder");
});
