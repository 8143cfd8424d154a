/** The installed package in Node: the import, the types and the command. */
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import * as esbuild from "esbuild";
import OpenAI from "openai";
import { expect, onTestFinished, test } from "vitest";
import { listen } from "../support/loopback.ts";
import { REPOSITORY, run, runTool } from "./consumer.ts";

const PICTURE = join(REPOSITORY, "e2e/images/files/fixtures/plain.png");

export const evaluate = (folder, code, ...flags) =>
  run(folder, "node", ...flags, "--input-type=module", "--eval", code);

export function testInNode({ folder, library, write }) {
  const bin = join(folder, "node_modules", ".bin", "shaderlm");
  const shaderlm = (args, input = "") => spawnSync(bin, args, { cwd: folder, input, encoding: "utf8" });

  test("both entries export the same names, and importing either does nothing", async () => {
    const code = `
      const state = () => [
        Reflect.ownKeys(globalThis).map(String),
        process.getActiveResourcesInfo().filter((kind) => !kind.endsWith("Req")),
        process.eventNames().map(String),
        process.report.getReport().sharedObjects,
      ];
      const before = state();
      const names = Object.keys(await import("shaderlm"));
      console.log(JSON.stringify({ before, after: state(), names, file: import.meta.resolve("shaderlm") }));`;
    const [node, browser] = [
      await evaluate(folder, code),
      await evaluate(folder, code, "--conditions=browser"),
    ].map((text) => JSON.parse(text));
    expect([node.file, browser.file]).toEqual([
      expect.stringMatching(/node\.js$/),
      expect.stringMatching(/index\.js$/),
    ]);
    expect(node.names).toContain("createEngine");
    expect(browser.names).toEqual(node.names);
    expect([node.after, browser.after]).toEqual([node.before, browser.before]);
  });

  const browserEntry = async (...conditions) => {
    const flags = ["browser", ...conditions].map((name) => `--conditions=${name}`);
    return (await evaluate(folder, 'console.log(import.meta.resolve("shaderlm"))', ...flags)).trim();
  };

  test("the worker that a bundler finds imports nothing, as Vite 7 needs", async () => {
    const entry = new URL(await browserEntry());
    const [, worker] = /new Worker\(new URL\("(.*?)"/.exec(readFileSync(entry, "utf8"));
    const code = readFileSync(new URL(worker, entry), "utf8");
    const { metafile } = await esbuild.build({
      stdin: { contents: code },
      bundle: true,
      external: ["*"],
      write: false,
      metafile: true,
    });
    expect(code).toContain("shaderlm-worker-");
    expect(Object.values(metafile.outputs).flatMap((output) => output.imports)).toEqual([]);
  });

  test.each(["webpack", "shaderlm-split-worker"])("the condition %s keeps the split worker", async (name) => {
    expect(await browserEntry(name)).toMatch(/dist\/index\.js$/);
  });

  test("the package holds the build, its licences and the manual", () => {
    const names = ["LICENSE", "README.md", "dist", "docs", "examples", "package.json"];
    expect(readdirSync(library).sort()).toEqual(names);
    expect(readFileSync(join(library, "dist", "third-party-licenses.md"), "utf8")).toContain(
      "@huggingface/tokenizers",
    );
  });

  test.each([
    ["a page", { module: "Preserve", lib: ["ES2022", "DOM"], types: [] }],
    [
      "Node",
      {
        module: "NodeNext",
        lib: ["ES2022"],
        types: ["node"],
        typeRoots: [join(REPOSITORY, "node_modules", "@types")],
      },
    ],
  ])("the types check in a project for %s", async (_name, options) => {
    write({
      "types/tsconfig.json": JSON.stringify({
        compilerOptions: {
          ...options,
          target: "ES2022",
          strict: true,
          exactOptionalPropertyTypes: true,
          noEmit: true,
        },
      }),
      "types/app.ts": `
        import { createEngine, type Engine, hostEngine, inspectModel, ShaderLMError } from "shaderlm";
        import * as inServiceWorker from "shaderlm/service-worker";
        const { port1, port2 } = new MessageChannel();
        await Promise.all([hostEngine(port1), inServiceWorker.hostEngine(port1)]);
        await using hosted = await inServiceWorker.createEngine("a/b", { worker: port2, signal: undefined });
        await using shared = await createEngine("a/b", { worker: "shared" });
        const engine: Engine = await createEngine("a/b", { onProgress: (step) => step.loadedBytes.toFixed() });
        const messages = [{ role: "user" as const, content: "Hi" }];
        for await (const chunk of await engine.chat.completions.create({ messages, stream: true })) chunk.choices[0].delta.content?.trim();
        export const answer: typeof fetch = engine.fetch;
        // @ts-expect-error
        await inspectModel("a/b", { quantization: "q3" });
        // @ts-expect-error
        engine.info.contextLength.trim();
        // @ts-expect-error
        new ShaderLMError("no-such-code", "");`,
    });
    expect(await runTool(folder, "tsc", "--project", "types")).toBe("");
  });

  test("an engine runs in another thread, and `await using` lets the process end", async () => {
    write({
      "host.js": `import { workerData } from "node:worker_threads";
        import { hostEngine } from "shaderlm";
        hostEngine(workerData);`,
      "caller.ts": `import { Worker } from "node:worker_threads";
        import { createEngine } from "shaderlm";
        const { port1, port2 } = new MessageChannel();
        new Worker("./host.js", { workerData: port2, transferList: [port2] }).unref();
        await using engine = await createEngine("./model", { worker: port1, quantization: "none", kernels: "portable" });
        console.log(String((await engine.logits([1])).length));`,
    });
    await runTool(folder, "esbuild", "caller.ts", "--target=node20", "--outfile=caller.js");
    expect(await run(folder, "node", "caller.js")).toBe("263\n");
  });

  test("`shaderlm chat` and `shaderlm serve` give the same reply, and end cleanly", async () => {
    const model = ["./model", "--quantization", "none", "--kernels", "portable"];
    const chat = shaderlm(["chat", ...model, "--max-tokens", "8", "--temperature", "0"], "Hi\n");
    expect(chat.status, chat.stderr).toBe(0);

    const server = spawn(bin, ["serve", ...model, "--port", "0"], {
      cwd: folder,
      stdio: ["ignore", "pipe", "inherit"],
    });
    onTestFinished(() => server.kill("SIGKILL"));
    const exit = once(server, "exit");
    const [line] = await Promise.race([once(createInterface(server.stdout), "line"), exit]);
    const client = new OpenAI({ baseURL: /http\S+/.exec(line)[0], apiKey: "none" });
    const body = { model: "any", messages: [{ role: "user", content: "Hi" }], temperature: 0 };

    const whole = await client.chat.completions.stream({ ...body, max_tokens: 8 }).finalContent();
    expect(whole).not.toBe("");
    expect(chat.stdout).toBe(`${whole.replace(/[^\P{Cc}\t\n]/gu, "")}\n`);

    const schema = { type: "object", properties: { sky: { enum: ["blue", "grey"] } }, required: ["sky"] };
    const valid = { sky: expect.stringMatching(/^(blue|grey)$/) };
    const response_format = { type: "json_schema", json_schema: { name: "weather", schema } };
    const object = await client.chat.completions.create({ ...body, response_format });
    expect(JSON.parse(object.choices[0].message.content)).toEqual(valid);

    server.kill("SIGTERM");
    expect(await exit).toEqual([0, null]);
  });

  test.each([
    [["--help"], 0, /chat <model>/],
    [["--version"], 0, /^\d+\.\d+\.\d+/],
    [["serve", "--help"], 0, /--allow-origin/],
    [["quantize", "--help"], 0, /shaderlm quantize/],
    [["talk"], 2, /no command "talk"/],
    [["chat"], 2, /Name a model/],
    [["chat", "./model", "--fast"], 2, /--fast/],
    [["chat", "./model", "--quantization", "q3"], 2, /quantization/],
    [["serve", "./model", "--port", "80x"], 2, /--port takes a whole number/],
    [["serve", "./model", "--max-concurrency", "65"], 2, /--max-concurrency .* 1 to 64/],
    [["chat", "./nothing"], 1, /^shaderlm: .*nothing/m],
  ])("`shaderlm` with %j exits with %i", (args, status, message) => {
    const result = shaderlm(args);
    expect(status === 0 ? result.stdout : result.stderr).toMatch(message);
    expect(result.status).toBe(status);
  });

  test("sharp is installed and decodes, and no file for browsers imports it", () => {
    write({ "damaged.png": readFileSync(PICTURE).fill(0, 60, 90) });
    const result = shaderlm(["chat", "./model", "--image", "damaged.png"]);
    expect([result.status, result.stderr]).toEqual([
      1,
      expect.stringMatching(/damaged.png is a corrupt PNG.*libpng/),
    ]);
    const dist = join(library, "dist");
    const importers = readdirSync(dist, { recursive: true }).filter(
      (name) => name.endsWith(".js") && /\(["`]sharp["`]\)/.test(readFileSync(join(dist, name), "utf8")),
    );
    expect(importers).toEqual([expect.stringMatching(/^node[/\\]/)]);
  });

  test("`shaderlm chat --image` answers about a picture", { tags: "large" }, () => {
    const model = join(REPOSITORY, "e2e/images/fixtures/idefics3");
    const flags = ["--kernels", "portable", "--max-tokens", "8", "--temperature", "0"];
    const [seeing, blind] = [["--image", PICTURE], []].map((image) =>
      shaderlm(["chat", model, ...flags, ...image], "Hi\n"),
    );
    expect([seeing.status, blind.status], seeing.stderr).toEqual([0, 0]);
    expect(seeing.stdout).not.toBe(blind.stdout);
  });

  test("`shaderlm serve` says that its port is taken", async () => {
    const other = await listen(() => {});
    onTestFinished(other.close);
    const result = shaderlm(["serve", "./model", "--port", new URL(other.url).port]);
    expect([result.status, result.stderr]).toEqual([1, expect.stringContaining("is in use")]);
  });
}
