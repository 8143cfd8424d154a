/** Whatever the GPU or the caller does to an engine, it ends as a working engine or as a clear error. */
import { describe, expect, onTestFinished, test, vi } from "vitest";
import * as uploads from "../../src/checkpoint/upload.ts";
import { createEngine, inspectModel } from "../../src/engine/node.ts";
import { seeded } from "../../src/generation/testing/runners.ts";
import { watchGpu } from "../../src/gpu/testing/faults.ts";
import { readFixture } from "../accuracy/fixtures.ts";

const OPTIONS = { quantization: "none", kernels: "portable" };
const CODES = {
  allocation: "out-of-memory",
  dispatch: "gpu-error",
  write: "gpu-error",
  loss: "device-lost",
};

async function engineFor(name, options) {
  const engine = await createEngine(readFixture(name).folder, { ...OPTIONS, ...options });
  onTestFinished(() => engine.dispose());
  return engine;
}

const whole = async (engine, body, options) =>
  (await engine.completions.create(body, options)).choices[0].text;

/** Gives the joined text, or undefined if `onChunk` asked to leave. */
async function streamed(engine, body, { signal, onChunk } = {}) {
  let text = "";
  for await (const { choices } of await engine.completions.create({ ...body, stream: true }, { signal })) {
    text += choices[0]?.text ?? "";
    if (onChunk?.()) return undefined;
  }
  return text;
}

describe.for(["mistral", "qwen3_5"])("%s", (name) => {
  const { ids } = readFixture(name);
  const tags = name === "mistral" ? [] : ["large"];
  /** Prompts that share prefixes, and replies that end by a limit, by an end token and by a stop string. */
  const BODIES = [
    { prompt: ids.slice(0, 30), temperature: 0, presence_penalty: 2 },
    { prompt: ids.slice(0, 50), temperature: 1.5, seed: 1, top_p: 0.9 },
    { prompt: [...ids.slice(0, 28), 1, 2, 3], temperature: 2, seed: 2, logit_bias: { 258: 7 } },
    { prompt: ids.slice(5, 9), temperature: 2, seed: 3, logit_bias: { 70: 6 }, stop: ["g", "F"] },
  ].map((body) => ({ ...body, max_tokens: 14 }));

  async function freshReplies() {
    const replies = [];
    for (const body of BODIES) {
      const engine = await engineFor(name);
      replies.push(await whole(engine, body));
      await engine.dispose();
    }
    expect(new Set(replies).size).toBe(BODIES.length);
    return replies;
  }

  test("through random faults and aborts, a request fails clearly or equals a fresh engine's", {
    tags,
  }, async () => {
    const gpu = watchGpu();
    const engine = await engineFor(name);
    const expected = await freshReplies();
    const below = seeded(name.length);
    const outcomes = new Set();

    const mishaps = ["dispatch", "write", "abort at once", "abort later", "abort in decode", "leave"];
    // A loss costs a reload, so there are few.
    const plan = Array.from({ length: 60 }, () => mishaps[below(mishaps.length)]);
    for (const index of [10, 40]) plan[index] = "loss";
    for (const mishap of plan) {
      const index = below(BODIES.length);
      const controller = new AbortController();
      const abort = () => controller.abort(mishap);
      if (mishap in CODES) gpu.fail(mishap, below(mishap === "dispatch" ? 300 : 4));
      if (mishap === "abort later") setTimeout(abort, below(20));
      let chunksLeft = below(3);
      const onChunk = () =>
        chunksLeft-- === 0 && (mishap === "abort in decode" ? abort() : mishap === "leave");
      const disturbed = streamed(engine, BODIES[index], { signal: controller.signal, onChunk });
      if (mishap === "abort at once") abort();
      const [{ value, reason }] = await Promise.allSettled([disturbed]);
      gpu.fail(undefined);

      if (reason) expect(reason.code ?? reason).toBe(CODES[mishap] ?? mishap);
      else if (value !== undefined) expect(value).toBe(expected[index]);
      if (value === undefined) outcomes.add(mishap);
      const next = below(BODIES.length);
      expect(await [whole, streamed][below(2)](engine, BODIES[next]), `after ${mishap}`).toBe(expected[next]);
      expect(engine.info.gpuBytes).toBe(gpu.liveBytes());
    }
    // Whether a timer fires in time depends on the GPU. Every other mishap must have struck.
    expect([...outcomes.add("abort later")].sort()).toEqual([...mishaps, "loss"].sort());

    // Of requests that come together, one that is aborted at once disturbs none.
    const controller = new AbortController();
    const together = BODIES.map((body, index) =>
      streamed(engine, body, index === 2 ? { signal: controller.signal } : {}).catch((error) => error),
    );
    controller.abort("queued");
    expect(await Promise.all(together)).toEqual(expected.with(2, "queued"));

    // A disposal ends what runs and what waits.
    const running = await engine.completions.create({ ...BODIES[0], max_tokens: 400, stream: true });
    const waiting = Promise.allSettled([whole(engine, { ...BODIES[0], max_tokens: 400 }), engine.profile()]);
    const reading = (async () => {
      for await (const _ of running) engine.dispose();
    })();
    await expect(reading).rejects.toMatchObject({ code: "disposed" });
    expect((await waiting).map(({ reason }) => reason?.code)).toEqual(["disposed", "disposed"]);
    await engine.dispose();
    expect([engine.info.gpuBytes, gpu.liveBytes()]).toEqual([0, 0]);
  });
});

test("two engines do not disturb each other, and one loads after another was disposed", async () => {
  const body = { prompt: [1, 2, 3], temperature: 2, seed: 1, max_tokens: 8 };
  const [first, second] = await Promise.all([engineFor("mistral"), engineFor("mistral")]);
  const [text, other] = await Promise.all([whole(first, body), whole(second, body)]);
  await first.dispose();
  expect([other, await whole(second, body), await whole(await engineFor("mistral"), body)]).toEqual(
    Array(3).fill(text),
  );
});

describe("a load", () => {
  test("rejects, and holds nothing, wherever an allocation, a command or the device fails", {
    tags: "large",
  }, async () => {
    const gpu = watchGpu();
    (await engineFor("lfm2")).dispose();
    const counts = { ...gpu.calls };
    const below = seeded(2);
    for (const kind of Object.keys(CODES)) {
      const last = kind === "allocation" ? [counts[kind] - 1] : [];
      for (const skipped of [0, below(counts[kind] / 2), ...last]) {
        gpu.fail(kind, skipped);
        await expect(engineFor("lfm2"), `${kind} ${skipped}`).rejects.toMatchObject({ code: CODES[kind] });
        expect(gpu.liveBytes()).toBe(0);
      }
    }
  });

  test('with "auto" goes on at four bits when the GPU has no room for eight', async () => {
    watchGpu().fail("allocation", 3);
    expect((await engineFor("llama", { quantization: "auto" })).info.weightFormat).toBe("q4");
  });

  test("takes the memory that its headers foretold, and is refused by them alone with a byte less", async () => {
    const { folder } = readFixture("lfm2");
    const { gpuBytes } = await inspectModel(folder, OPTIONS);
    expect((await engineFor("lfm2", { maxMemoryBytes: gpuBytes })).info.gpuBytes).toBe(gpuBytes);
    // Less memory first costs the longer chunks.
    let least = gpuBytes;
    for (
      let next = { gpuBytes };
      next.gpuBytes;
      next = await inspectModel(folder, { ...OPTIONS, maxMemoryBytes: least - 1 })
    )
      least = next.gpuBytes;

    const upload = vi.spyOn(uploads, "uploadWeights");
    onTestFinished(() => upload.mockRestore());
    await expect(engineFor("lfm2", { maxMemoryBytes: least - 1 })).rejects.toMatchObject({
      code: "out-of-memory",
      message: expect.stringMatching(/would fit with .*a contextLength of 256/),
    });
    expect(upload).not.toHaveBeenCalled();
  });

  test("that follows a lost device may fail too, and be tried again or be disposed of", async () => {
    const gpu = watchGpu();
    const model = await engineFor("mistral");
    const logits = await model.logits([1, 2, 3]);
    for (const kind of ["loss", "allocation"]) {
      gpu.fail(kind);
      await expect(model.logits([1, 2, 3])).rejects.toMatchObject({ code: CODES[kind] });
      expect(model.info.gpuBytes).toBe(0);
    }
    expect(await model.logits([1, 2, 3])).toEqual(logits);

    gpu.fail("loss");
    await expect(model.logits([1])).rejects.toMatchObject({ code: "device-lost" });
    const reloading = model.logits([1]);
    await model.dispose();
    await expect(reloading).rejects.toMatchObject({ code: "disposed" });
    expect(gpu.liveBytes()).toBe(0);
  });
});
