/** Engines behind a port, with a scripted model. Real tabs, workers and extensions are in e2e/packaging. */
import { Worker } from "node:worker_threads";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { startEngine } from "../engine/start.ts";
import { collect, failure, nextTask, scriptedBackend } from "../engine/testing/scripted-engine.ts";
import { ShaderLMError } from "../error.ts";
import { channelOf } from "./channel.ts";
import { openOverPort } from "./port-client.ts";
import { hostOnChannel } from "./port-host.ts";
import { shareBackends } from "./sharing.ts";

const LONG = { prompt: "a", ignore_eos: true };
const replyOf = async (engine) => (await engine.completions.create({ prompt: "a" })).choices[0].text;

afterEach(() => vi.useRealTimers());

/** As Chrome's: JSON of up to 64 MiB, no queue for a late listener, and only the other end hears of a disconnection. */
function extensionPorts() {
  let isConnected = true;
  const event = (listeners = new Set()) => ({
    addListener: (listener) => listeners.add(listener),
    removeListener: (listener) => listeners.delete(listener),
    fire: (value) => setImmediate(() => [...listeners].map((listener) => listener(value))),
  });
  const ports = [0, 1].map((end) => ({
    onMessage: event(),
    onDisconnect: event(),
    postMessage(message) {
      const json = JSON.stringify(message);
      if (!isConnected || json.length > 2 ** 26) throw new Error("The port refuses this.");
      ports[1 - end].onMessage.fire(JSON.parse(json));
    },
    close() {
      isConnected = false;
      ports[1 - end].onDisconnect.fire();
    },
  }));
  return ports;
}

function messagePorts() {
  const { port1, port2 } = new MessageChannel();
  onTestFinished(() => port1.close());
  return [port1, port2];
}

/** A host of `open`'s models. Each `connect()` is a new tab. */
function hostOf(open, makePorts, options) {
  const loads = vi.fn(open);
  const shared = shareBackends(loads);
  function connect() {
    const [near, far] = makePorts();
    hostOnChannel(channelOf(far, options), shared);
    const load = (settings) => startEngine(openOverPort(near, options), { location: "a/b", ...settings });
    return { near, far, load };
  }
  return { loads, connect };
}

describe.each([
  ["an extension's port", extensionPorts, undefined],
  ["a MessagePort", messagePorts, undefined],
  ["a MessagePort in Node", messagePorts, { isNode: true }],
])("%s", (_name, makePorts, options) => {
  async function scriptedHost() {
    const { open, model } = await scriptedBackend();
    return { model, ...hostOf(open, makePorts, options) };
  }

  test("engines share one load, which is freed after the last", async () => {
    const { model, loads, connect } = await scriptedHost();
    const tab = connect();
    const engines = await Promise.all([tab.load(), tab.load(), connect().load()]);
    expect(await Promise.all(engines.map(replyOf))).toEqual(["Hello", "Hello", "Hello"]);
    await Promise.all(engines.slice(1).map((engine) => engine.dispose()));
    expect([await replyOf(engines[0]), loads.mock.calls.length, model.disposals]).toEqual(["Hello", 1, 0]);
    await engines[0].dispose();
    expect(model.disposals).toBe(1);

    await (await tab.load()).dispose();
    expect([loads.mock.calls.length, model.disposals]).toEqual([2, 2]);
  });

  test("a tab that closes in mid-stream stops its own requests alone", async () => {
    const { model, connect } = await scriptedHost();
    const [closing, staying] = [connect(), connect()];
    const engines = await Promise.all([closing.load(), staying.load()]);
    let release;
    model.gate = new Promise((resolve) => {
      release = resolve;
    });
    await engines[0].completions.create({ ...LONG, stream: true });
    await vi.waitUntil(() => model.busy);
    const reply = replyOf(engines[1]);
    closing.near.close();
    await vi.waitUntil(() => model.requests[0].signal.aborted);
    release();
    expect([await reply, model.disposals]).toEqual(["Hello", 0]);

    staying.near.close();
    await vi.waitUntil(() => model.disposals === 1);
  });

  test("the host's end fails the requests under way, and later ones", async () => {
    const { model, connect } = await scriptedHost();
    const { far, load } = connect();
    const engine = await load();
    model.gate = new Promise(() => {});
    const reading = collect(await engine.completions.create({ ...LONG, stream: true }));
    far.close();
    await expect(reading).rejects.toEqual(failure("worker-failed", "disconnected"));
    await expect(replyOf(engine)).rejects.toEqual(failure("worker-failed"));
    await engine.dispose();
  });

  test("the ends may start in either order, among messages of the app's own", async () => {
    const { open } = await scriptedBackend();
    const [near, far] = makePorts();
    const loading = startEngine(openOverPort(near, options), { location: "a/b" });
    await nextTask().then(nextTask);
    hostOnChannel(channelOf(far, options), open);
    for (const port of [near, far])
      for (const own of [null, "hi", { id: 0, kind: "close" }]) port.postMessage(own);
    const engine = await loading;
    expect(await replyOf(engine)).toBe("Hello");
    await engine.dispose();
  });

  test("a port that is hosted twice answers once", async () => {
    const { open } = await scriptedBackend();
    const { far, load } = hostOf(open, makePorts, options).connect();
    const again = vi.fn(open);
    hostOnChannel(channelOf(far, options), again);
    const engine = await load();
    expect([await replyOf(engine), again.mock.calls]).toEqual(["Hello", []]);
    await engine.dispose();
  });

  test("a malformed request ends its own engine alone", async () => {
    const { model, connect } = await scriptedHost();
    const [broken, sound] = [connect(), connect()];
    const post = vi.spyOn(broken.near, "postMessage");
    const engines = await Promise.all([broken.load(), sound.load()]);
    broken.near.postMessage({ ...post.mock.calls[0][0], kind: "data", data: null });
    await expect(replyOf(engines[0])).rejects.toEqual(failure("worker-failed"));
    expect(await replyOf(engines[1])).toBe("Hello");
    await engines[1].dispose();
    expect(model.disposals).toBe(1);
  });

  test("an architecture that throws ends the host's load too", async () => {
    const ended = vi.fn();
    const { load } = hostOf(({ trace }) => trace({}).finally(ended), makePorts, options).connect();
    const error = new Error("No such weight.");
    await expect(load({ trace: () => Promise.reject(error) })).rejects.toBe(error);
    await vi.waitUntil(() => ended.mock.calls.length === 1);
  });

  test("what JSON cannot hold arrives whole and in order, and a request that cannot be sent fails alone", async () => {
    const seen = [];
    const call = async (_name, input) => seen.push(input) && input;
    const { near } = hostOf(async () => ({ info: {}, call, dispose() {} }), makePorts, options).connect();
    const context = { signal: new AbortController().signal };
    const backend = await openOverPort(near, options)({ location: "a/b" }, context);
    const samples = Float32Array.of(1, 2, -Infinity, 4).subarray(1, 3);
    const odd = {
      samples,
      pair: ["a", undefined],
      bias: new Map([[1, Number.NaN]]),
      text: `\ud800${"é".repeat(2 ** 23)}`,
    };
    const [file, echoed, refusal] = await Promise.all(
      [new Blob(["abc"], { type: "image/png" }), odd, { callback() {} }].map((input) =>
        backend.call("embed", input, context).catch((error) => error),
      ),
    );
    expect([await file.text(), file.type]).toEqual(["abc", "image/png"]);
    expect({ ...echoed, text: echoed.text === odd.text }).toEqual({ ...odd, text: true });
    expect(refusal).toEqual(failure("invalid-request", "port cannot carry"));
    expect(seen.map((input) => input instanceof Blob)).toEqual([true, false]);
    await backend.dispose();
  });
});

describe("a link", () => {
  test("refuses files over the limit of a port that carries text", async () => {
    const { load } = hostOf(vi.fn(), extensionPorts).connect();
    const file = Object.defineProperty(new File([], "model.gguf"), "size", { value: 2 ** 27 + 1 });
    await expect(load({ location: [["model.gguf", file]] })).rejects.toEqual(
      failure("invalid-option", "128 MiB"),
    );
  });

  test("gives up on a port where nothing answers, or that is disconnected", async () => {
    vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
    const [near, far] = extensionPorts();
    const load = () => startEngine(openOverPort(near), { location: "a/b" }).catch((error) => error);
    const loading = load();
    await vi.advanceTimersByTimeAsync(35_000);
    expect(await loading).toEqual(failure("worker-failed", "30 seconds", "hostEngine"));
    far.close();
    await nextTask();
    expect(await load()).toEqual(failure("worker-failed", "disconnected"));
    expect(vi.getTimerCount()).toBe(0);
  });

  test("with no lock, lasts while pings are answered, and ends on both sides when they are not", async () => {
    vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
    vi.stubGlobal("navigator", {});
    onTestFinished(() => vi.unstubAllGlobals());
    const { open, model } = await scriptedBackend();
    const { near, far, load } = hostOf(open, messagePorts).connect();
    const engine = await load();
    for (let ping = 0; ping < 20; ping++) {
      vi.advanceTimersByTime(5000);
      await engine.tokenize("a");
    }
    near.postMessage = far.postMessage = () => {};
    const reply = replyOf(engine).catch((error) => error);
    await vi.advanceTimersByTimeAsync(60_000);
    expect([await reply, model.disposals]).toEqual([failure("worker-failed", "not answered"), 1]);
  });

  test("is opened anew after a message that the host could not read", async () => {
    const { open } = await scriptedBackend();
    const { far, load } = hostOf(open, messagePorts).connect();
    const engine = await load();
    far.dispatchEvent(new MessageEvent("messageerror"));
    await expect(replyOf(engine)).rejects.toEqual(failure("worker-failed"));
    const next = await load();
    expect(await replyOf(next)).toBe("Hello");
    await next.dispose();
  });

  test("runs over Node's Worker, until its thread ends", async () => {
    const { open } = await scriptedBackend();
    const { near } = hostOf(open, messagePorts, { isNode: true }).connect();
    const relay = `const { parentPort, workerData: host } = require("node:worker_threads");
      parentPort.on("message", (message) => host.postMessage(message));
      host.on("message", (message) => parentPort.postMessage(message));`;
    const worker = new Worker(relay, { eval: true, workerData: near, transferList: [near] });
    onTestFinished(() => worker.terminate());
    const engine = await startEngine(openOverPort(worker, { isNode: true }), { location: "a/b" });
    expect(await replyOf(engine)).toBe("Hello");
    await worker.terminate();
    await expect(replyOf(engine)).rejects.toEqual(failure("worker-failed", "disconnected"));
  });

  test("names both versions if they differ", async () => {
    const { near, load } = hostOf(vi.fn(), extensionPorts).connect();
    const post = near.postMessage;
    near.postMessage = (message) => post({ ...message, shaderlm: "9.9.9" });
    await expect(load()).rejects.toEqual(failure("worker-failed", "shaderlm \\d", "9.9.9"));
  });

  test("a window of another origin, whose members throw when read, is no port", () => {
    const frame = { postMessage() {} };
    Object.defineProperties(frame, {
      window: { value: frame },
      addEventListener: { get: expect.unreachable },
    });
    expect(() => channelOf(frame)).toThrow(failure("invalid-option", "MessagePort"));
  });

  test.each([null, {}, [], "port"])("%j is no port", (value) => {
    expect(() => channelOf(value)).toThrow(failure("invalid-option", "MessagePort"));
  });
});

describe("a shared load", () => {
  /** Loads that end when the test says so. */
  function slowLoads() {
    const loads = [];
    const open = shareBackends(
      (_request, context) => new Promise((resolve, reject) => loads.push({ ...context, resolve, reject })),
    );
    function join(request) {
      const [controller, events] = [new AbortController(), []];
      const context = { signal: controller.signal, onEvent: (event) => events.push(event) };
      const outcome = open({ location: "a/b", ...request }, context).catch((error) => error);
      return { outcome, events, leave: () => controller.abort() };
    }
    return { loads, join };
  }

  test.each([
    [1, { location: "https://huggingface.co/a/b/tree/main" }],
    [1, { revision: "main", quantization: "auto", cache: true, contextLength: undefined }],
    [2, { revision: "v2" }],
    [2, { location: "a/b:Q4_K_M" }],
    [2, { contextLength: 512 }],
    [2, { adapterLocation: "a/lora" }],
    [2, { accessToken: "hf_other" }],
    [2, { trace() {} }],
  ])("takes %i loads beside one with %j", (count, request) => {
    const { loads, join } = slowLoads();
    for (const each of [{}, request]) join(each);
    expect(loads).toHaveLength(count);
  });

  test("goes on while anyone waits, and tells a latecomer where it stands", async () => {
    const { loads, join } = slowLoads();
    const first = join();
    const events = [
      { phase: "weights", loadedBytes: 1 },
      { code: "offline" },
      { code: "retrying" },
      { phase: "preparing" },
    ];
    events.forEach((event) => void loads[0].onEvent(event));
    const second = join();
    expect([first.events, second.events]).toEqual([events, [events[3], events[1]]]);

    first.leave();
    await first.outcome;
    expect(loads[0].signal.aborted).toBe(false);
    second.leave();
    await second.outcome;
    expect(loads[0].signal.aborted).toBe(true);
    const dispose = vi.fn();
    loads[0].resolve({ dispose });
    await vi.waitUntil(() => dispose.mock.calls.length === 1);
  });

  test("tells a latecomer of the model's own progress, also once its image encoder has loaded", () => {
    const { loads, join } = slowLoads();
    join();
    const events = [{ phase: "preparing" }, { part: "vision", phase: "preparing" }];
    for (const event of events) loads[0].onEvent(event);
    expect(join().events).toEqual(events);
  });

  test("fails for all who wait, and is tried anew for the next", async () => {
    const { loads, join } = slowLoads();
    const waiting = [join().outcome, join().outcome];
    const error = new ShaderLMError("download-failed", "No network.");
    loads[0].reject(error);
    expect(await Promise.all(waiting)).toEqual([error, error]);
    join();
    expect(loads).toHaveLength(2);
  });
});
