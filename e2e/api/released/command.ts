/** The `shaderlm` command, found through the package's `bin`. */
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { type TestContext, test } from "node:test";
import { fileURLToPath } from "node:url";
import { type Engine, inspectModel } from "shaderlm";
import { matches } from "./assertions.ts";
import { ONLY_A } from "./completions.ts";
import { chatFolder, hub, scratch } from "./inputs.ts";
import { answers, post } from "./routes.ts";

const manifestUrl = new URL(import.meta.resolve("shaderlm/package.json"));
const manifest: { version: string; bin: { shaderlm: string } } = JSON.parse(
  readFileSync(manifestUrl, "utf8"),
);

/** The chat model loads only if this flag, HF_ENDPOINT and HF_TOKEN all take effect. */
const FROM_HUB = [hub.id, "--revision", hub.chatRevision];
/** The context is the model's own, since another would compile new shaders. */
const MODEL = [...FROM_HUB, "--quantization", "none", "--kernels", "portable", "--context-length", "512"];

function start(args: string[], variables: NodeJS.ProcessEnv = {}) {
  const env = { ...process.env, HF_ENDPOINT: hub.url, HF_TOKEN: hub.accessToken, ...variables };
  return spawn(process.execPath, [fileURLToPath(new URL(manifest.bin.shaderlm, manifestUrl)), ...args], {
    env,
  });
}

/** Gives the standard output. */
async function exitsWith(status: number, args: string[], variables?: NodeJS.ProcessEnv, input?: string) {
  const child = start(args, variables);
  child.stdin.end(input);
  const [stdout, stderr, [found]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "exit"),
  ]);
  assert.equal(found, status, `shaderlm ${args.join(" ")} exited with ${found}, not ${status}: ${stderr}`);
  return stdout;
}

export async function useCommand(engine: Engine): Promise<void> {
  // Each process keeps only one core busy.
  await test("shaderlm", { concurrency: true }, async (context) => {
    await Promise.all([
      context.test("--version and --help", printsHelp),
      context.test("exits with 2 for a value that createEngine refuses, and with 1 for a failure", refuses),
      context.test("chat", () => chats(engine)),
      context.test("serve", serves),
      context.test("quantize", quantizes),
    ]);
  });
}

async function printsHelp(): Promise<void> {
  const prints = async (args: string[], expected: string) =>
    assert.ok((await exitsWith(0, args)).includes(expected), `shaderlm ${args.join(" ")} lacks ${expected}`);
  await Promise.all([
    prints(["--version"], manifest.version),
    prints(["--help"], "quantize"),
    prints(["chat", "--help"], "--system"),
    prints(["serve", "-h"], "--port"),
    prints(["quantize", "--help"], "--bits"),
  ]);
}

async function refuses(): Promise<void> {
  await Promise.all([
    exitsWith(2, ["chat", chatFolder, "--quantization", "no-such-format"]),
    exitsWith(2, ["chat", chatFolder, "--kernels", "no-such-kernels"]),
    exitsWith(2, ["chat", chatFolder, "--context-length", "1"]),
    exitsWith(1, ["chat", chatFolder], { SHADERLM_DAWN_FLAGS: "adapter=no-such-adapter" }),
  ]);
}

async function chats(engine: Engine): Promise<void> {
  const flags = ["--no-cache", "--system", "Be brief.", "--max-tokens", "8", "--temperature", "0"];
  const reply = await exitsWith(
    0,
    ["chat", ...MODEL, ...flags],
    { SHADERLM_CACHE: scratch("unused") },
    "Hi\n",
  );
  const prompt = "<|start|>system\nBe brief.<|end|><|start|>user\nHi<|end|><|start|>assistant\n";
  const { choices } = await engine.completions.create({ prompt, max_tokens: 8, temperature: 0 });
  assert.equal(reply, `${choices[0]?.text.replace(/[^\P{Cc}\t\n]/gu, "")}\n`);
  assert.ok(!existsSync(scratch("unused")));
}

async function serves(context: TestContext): Promise<void> {
  const origins = ["http://localhost:5173", "http://localhost:5174"];
  const flags = ["--port", "0", ...origins.flatMap((origin) => ["--allow-origin", origin])];
  const server = start(["serve", ...MODEL, ...flags], {
    SHADERLM_CACHE: "",
    XDG_CACHE_HOME: scratch("home"),
  });
  context.after(() => server.kill("SIGKILL"));
  const exit = once(server, "exit");
  const [line] = await Promise.race([
    once(createInterface(server.stdout), "line"),
    text(server.stderr).then(Array.of),
  ]);
  const [url, port] = /http:\/\/127\.0\.0\.1:(\d+)\/v1/.exec(line) ?? assert.fail(line);
  assert.notEqual(port, "8000");
  assert.ok(existsSync(join(scratch("home"), "shaderlm")));

  const body = { messages: [{ role: "user", content: "Hi" }], logit_bias: ONLY_A, max_tokens: 1 };
  await answers(fetch(`${url}/chat/completions`, post(body)), 200, {
    choices: [{ message: { content: "a" } }],
  });
  const from = (origin: string) => fetch(`${url}/models`, { headers: { origin } });
  for (const origin of origins)
    assert.equal((await from(origin)).headers.get("access-control-allow-origin"), origin);
  await answers(from("http://localhost:5175"), 403, { error: { code: "access-denied" } });
  server.kill("SIGTERM");
  assert.deepEqual(await exit, [0, null]);
}

async function quantizes(): Promise<void> {
  const folder = scratch("quantized");
  cpSync(chatFolder, folder, { recursive: true });
  const args = ["quantize", ...FROM_HUB, folder, "--bits", "8"];
  await exitsWith(2, args);
  await exitsWith(0, [...args, "--overwrite"]);
  matches(JSON.parse(readFileSync(join(folder, "config.json"), "utf8")), { quantization: { bits: 8 } });
  matches(await inspectModel(folder), { supported: true, architecture: "mistral" });
}
