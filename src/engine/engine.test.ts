/** Queueing, aborts, failures and disposal, which must be the same with a worker and without. */
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { describe, expect, test, vi } from "vitest";
import { ShaderLMError } from "../error.ts";
import { workerBackend } from "../worker/client.ts";
import { startEngine } from "./start.ts";
import { collect, failure, fakeWorker, nextTask, scriptedEngine } from "./testing/scripted-engine.ts";

const short = { prompt: "a" };
const long = { prompt: "a", ignore_eos: true };
const reason = { why: "any value can be a reason" };
const replyOf = async (engine) => (await engine.completions.create(short)).choices[0].text;

/** Stalls the model until the returned function is called. */
function stall(model) {
  let release = () => {};
  model.gate = new Promise((resolve) => {
    release = resolve;
  });
  return release;
}

describe.each([false, true])("in a worker: %s", (inWorker) => {
  test("tokenize and detokenize", async () => {
    const { engine } = await scriptedEngine({ inWorker });
    expect(await engine.tokenize("<s>é")).toEqual([256, 0xc3, 0xa9]);
    expect(await engine.detokenize([256, 0xc3, 0xa9, 299])).toBe("<s>é");
    expect([await engine.tokenize(""), await engine.detokenize([])]).toEqual([[], ""]);
  });

  test("a profile runs alone among requests made together", async () => {
    const { engine } = await scriptedEngine({ inWorker });
    const stream = await engine.completions.create({ ...short, stream: true });
    const results = await Promise.all([
      replyOf(engine),
      engine.logits([1, 2]),
      engine.profile(),
      replyOf(engine),
    ]);
    expect(results).toEqual(["Hello", Float32Array.of(1, 2), { decode: { tokens: 1 } }, "Hello"]);
    expect(await collect(stream)).toHaveLength(3);
  });

  test("a stream that is dropped half read does not block the queue", async () => {
    const { engine } = await scriptedEngine({ inWorker });
    await (await engine.completions.create({ ...long, stream: true })).next();
    expect(await replyOf(engine)).toBe("Hello");
  });

  test("leaving a stream stops the model", async () => {
    const { engine, model } = await scriptedEngine({ inWorker });
    for await (const _ of await engine.completions.create({ ...long, stream: true })) break;
    await (await engine.completions.create({ ...long, stream: true })).return();
    expect(await replyOf(engine)).toBe("Hello");
    expect(model.tokenCount).toBeLessThan(30);
  });

  test("an abort rejects with its reason at once, before, in the queue or under way", async () => {
    const { engine, model } = await scriptedEngine({ inWorker, maxConcurrency: 1 });
    const { create } = engine.completions;
    await expect(create(long, { signal: AbortSignal.abort(reason) })).rejects.toBe(reason);

    const release = stall(model);
    const controller = new AbortController();
    const { signal } = controller;
    const running = create(long, { signal });
    const queued = collect(await create({ ...long, stream: true }, { signal }));
    await vi.waitUntil(() => model.busy);
    controller.abort(reason);
    await Promise.all([running, queued].map((request) => expect(request).rejects.toBe(reason)));

    release();
    expect(await replyOf(engine)).toBe("Hello");
    expect(model.requests.map((request) => request.signal.aborted)).toEqual([true, false]);
  });

  test("a timeout that only the request holds survives a garbage collection", async () => {
    setFlagsFromString("--expose-gc");
    const { engine, model } = await scriptedEngine({ inWorker });
    stall(model);
    const body = { ...long, stream: true };
    const stream = await engine.completions.create(body, { signal: AbortSignal.timeout(1000) });
    await nextTask();
    runInNewContext("gc")();
    await expect(collect(stream)).rejects.toMatchObject({ name: "TimeoutError" });
  }, 20_000);

  test("an abort drops chunks that have arrived but were not read", async () => {
    const { engine } = await scriptedEngine({ inWorker });
    const controller = new AbortController();
    const stream = await engine.completions.create({ ...short, stream: true }, { signal: controller.signal });
    await replyOf(engine);
    controller.abort(reason);
    await expect(stream.next()).rejects.toBe(reason);
  });

  test("a disposal drops chunks that have arrived but were not read", async () => {
    const { engine } = await scriptedEngine({ inWorker });
    const stream = await engine.completions.create({ ...short, stream: true });
    await replyOf(engine);
    await engine.dispose();
    await expect(stream.next()).rejects.toEqual(failure("disposed"));
  });

  test("the model's error keeps its class and code, and the queue goes on", async () => {
    const { engine, model } = await scriptedEngine({ inWorker });
    model.gate = Promise.reject(new ShaderLMError("gpu-error", "It broke."));
    model.gate.catch(() => {});
    const error = await collect(await engine.completions.create({ ...long, stream: true })).catch(
      (error) => error,
    );
    expect(error).toBeInstanceOf(ShaderLMError);
    expect(error).toEqual(failure("gpu-error", "It broke"));
    model.gate = undefined;
    expect(await replyOf(engine)).toBe("Hello");
  });

  test("dispose rejects what is pending and what comes later, and frees the model once", async () => {
    const { engine, model, worker } = await scriptedEngine({ inWorker });
    stall(model);
    const stream = await engine.completions.create({ ...long, stream: true });
    const pending = Promise.allSettled([collect(stream), replyOf(engine), engine.logits([1])]);
    await Promise.all([engine.dispose(), engine.dispose()]);
    expect((await pending).map((result) => result.reason)).toEqual(Array(3).fill(failure("disposed")));
    await expect(engine.tokenize("a")).rejects.toEqual(failure("disposed"));
    expect(model.disposals).toBe(1);
    expect(worker?.terminated).not.toBe(false);
  });
});

describe("loading", () => {
  test("an abort rejects at once, and a model that loads all the same is freed", async () => {
    const controller = new AbortController();
    const dispose = vi.fn();
    const open = async () => {
      controller.abort(reason);
      await nextTask();
      return { dispose };
    };
    await expect(startEngine(open, { location: "a/b", signal: controller.signal })).rejects.toBe(reason);
    await nextTask();
    expect(dispose).toHaveBeenCalledOnce();
  });

  test("progress crosses the worker, and an error in its callback ends the load", async () => {
    const worker = fakeWorker(
      (_, { onEvent }) => new Promise(() => onEvent({ phase: "weights", loadedBytes: 1, totalBytes: 2 })),
    );
    const onProgress = (progress) => {
      throw progress;
    };
    const loading = startEngine((...load) => workerBackend(worker, ...load), { location: "a/b", onProgress });
    await expect(loading).rejects.toEqual({ phase: "weights", loadedBytes: 1, totalBytes: 2 });
    await nextTask();
    expect(worker.terminated).toBe(true);
  });
});

describe("the worker", () => {
  test("gets no message for each chunk", async () => {
    const { engine, worker } = await scriptedEngine({ inWorker: true });
    expect(await collect(await engine.completions.create({ ...long, stream: true }))).toHaveLength(67);
    expect(worker.received.map(({ kind, name }) => name ?? kind)).toEqual([
      "load",
      "encodePrompt",
      "generate",
    ]);
  });

  test("rejects everything when it fails", async () => {
    const { engine, model, worker } = await scriptedEngine({ inWorker: true });
    stall(model);
    const stream = await engine.completions.create({ ...long, stream: true });
    const pending = Promise.allSettled([collect(stream), engine.logits([1])]);
    worker.dispatchEvent(Object.assign(new Event("error"), { message: "Out of memory" }));
    const failed = failure("worker-failed", "Out of memory");
    expect((await pending).map((result) => result.reason)).toEqual([failed, failed]);
    await expect(replyOf(engine)).rejects.toEqual(failed);
    await engine.dispose();
  });
});
