/** The order of work on a session, and its recovery from a lost device. The load itself is a stand-in. */
import { expect, test, vi } from "vitest";
import { ShaderLMError } from "../error.ts";
import { openSession } from "./session.ts";
import { NotStarted } from "./turns.ts";

vi.mock("../gpu/device.ts", () => ({ openDevice: async () => ({ isLost: false, destroy: vi.fn() }) }));
vi.mock("../compiler/fit.ts", () => ({ compileToFit: () => ({ options: {} }) }));
vi.mock("./self-test.ts", () => ({ needsSelfTest: () => false }));
vi.mock("./load.ts", () => ({ loadWorkload: (workload, programs) => workload.createRunner(programs) }));
vi.mock("./pacer.ts", () => ({
  Pacer: class {
    calibrate() {}
  },
}));
vi.mock("./executor.ts", () => ({
  Executor: class {
    constructor(device) {
      this.device = device;
    }
  },
}));

const nextTask = () => new Promise((resolve) => setImmediate(resolve));
const lost = new ShaderLMError("device-lost", "Lost.");

/** A runner is the number of its load. `start` queues work that runs until the test ends it. */
async function setUp(options = {}) {
  let loadCount = 0;
  const createRunner = vi.fn(async () => ++loadCount);
  const session = await openSession({ createRunner, graphs: { reservedBytes: () => 7 } }, options);
  let started = [];
  function start(name, queue = session.inSharedTurn, signal = undefined) {
    const job = {};
    const work = (runner) =>
      new Promise((end, fail) => {
        Object.assign(job, { end: () => end(name), fail });
        started.push(`${name}${runner}`);
      });
    job.outcome = queue(work, signal).catch((error) => error.code ?? error);
    return job;
  }
  /** What has started since the last call. */
  async function news() {
    await nextTask();
    const names = started.join(" ");
    started = [];
    return names;
  }
  const lose = () => Object.assign(session.programs().executor.device, { isLost: true });
  return { session, createRunner, start, news, lose };
}

const outcomes = (...jobs) => Promise.all(jobs.map((job) => job.outcome));

test("shared work runs together, exclusive work alone, and neither overtakes the other", async () => {
  const { session, start, news } = await setUp();
  const [a, b, x, y] = [start("a"), start("b"), start("x", session.inTurn), start("y", session.inTurn)];
  for (const name of "cd") start(name);
  expect(await news()).toBe("a1 b1");
  b.fail("broken");
  expect(await news()).toBe("");
  a.end();
  expect(await news()).toBe("x1");
  x.end();
  expect(await news()).toBe("y1");
  y.end();
  expect(await news()).toBe("c1 d1");
  expect(await outcomes(a, b, x)).toEqual(["a", "broken", "x"]);
});

test("work that is aborted in the queue rejects at once, and holds nothing back", async () => {
  const { session, start, news } = await setUp();
  const controller = new AbortController();
  const [, x] = [start("a"), start("x", session.inTurn, controller.signal), start("b")];
  expect(await news()).toBe("a1");
  controller.abort("enough");
  const late = start("c", session.inSharedTurn, controller.signal);
  expect(await outcomes(x, late)).toEqual(["enough", "enough"]);
  expect(await news()).toBe("b1");
});

test("a lost device is loaded once, and what had not started runs on it in its old order", async () => {
  const { session, createRunner, start, news, lose } = await setUp();
  const [a, b, c, d] = [..."abcd"].map((name) => start(name));
  await news();
  lose();
  const [e, x] = [start("e"), start("x", session.inTurn)];
  d.fail(new NotStarted());
  a.fail(lost);
  b.fail(new NotStarted());
  expect(await news()).toBe("");
  c.fail(new NotStarted());
  expect(await news()).toBe("b2 c2 d2 e2");
  for (const job of [b, c, d, e]) job.end();
  expect(await news()).toBe("x2");
  x.end();
  expect(await outcomes(a, b, c, d, e, x)).toEqual(["device-lost", ..."bcdex"]);
  expect(createRunner).toHaveBeenCalledTimes(2);
});

test("work that was aborted is not started again", async () => {
  const { session, createRunner, start, news, lose } = await setUp();
  const controller = new AbortController();
  const a = start("a", session.inSharedTurn, controller.signal);
  await news();
  lose();
  controller.abort("enough");
  a.fail(new NotStarted());
  expect([await a.outcome, await news()]).toEqual(["enough", ""]);
  expect(createRunner).toHaveBeenCalledOnce();
});

test("a failed reload rejects all that waits, and the next request tries again", async () => {
  const { session, createRunner, start, news, lose } = await setUp();
  const a = start("a");
  await news();
  lose();
  createRunner.mockRejectedValueOnce(new ShaderLMError("download-failed", "Offline."));
  const waiting = [start("b"), start("x", session.inTurn)];
  a.fail(new NotStarted());
  expect(await outcomes(a, ...waiting)).toEqual(Array(3).fill("download-failed"));
  expect(createRunner).toHaveBeenCalledTimes(2);
  start("c");
  expect(await news()).toBe("c2");
});

test("a disposal rejects what waits, what is handed back and what comes later", async () => {
  const { session, start, news } = await setUp();
  const jobs = [start("a"), start("x", session.inTurn), start("b")];
  await news();
  session.dispose();
  jobs[0].fail(new NotStarted());
  expect(await outcomes(...jobs, start("c"))).toEqual(Array(4).fill("disposed"));
});

test("a disposal during a reload frees the new device", async () => {
  const { session, createRunner, start, news, lose } = await setUp();
  lose();
  createRunner.mockImplementationOnce(async () => session.dispose());
  expect(await outcomes(start("a"), start("b"))).toEqual(["disposed", "disposed"]);
  expect(await news()).toBe("");
  expect(createRunner.mock.lastCall[0].executor.device.destroy).toHaveBeenCalled();
});

test("every load is given the limits", async () => {
  const limits = { maxConcurrency: 3, maxMemoryBytes: 1e9 };
  const { createRunner, start, news, lose } = await setUp(limits);
  lose();
  start("a");
  await news();
  const given = { ...limits, reservedBytes: 7 };
  expect(createRunner.mock.calls.map(([programs]) => programs.limits)).toEqual([given, given]);
});
