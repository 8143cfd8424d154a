/** `npm run bench:profile`: where a prefill chunk and decode steps of one and of eight rows spend their GPU time, on Dawn. */
import { existsSync } from "node:fs";
import { KEY_TILE, MAX_ROWS, tokenIds } from "../kernels/resources.ts";
import { openModelFiles } from "../src/checkpoint/model-files.ts";
import { type Compiled, compileRows, type Stage } from "../src/compiler/compile.ts";
import { compileToFit } from "../src/compiler/fit.ts";
import { Executor, pagesInOrder } from "../src/runtime/executor.ts";
import { loadWorkload } from "../src/runtime/load.ts";
import { Pacer } from "../src/runtime/pacer.ts";
import { openFolderSource } from "../src/sources/folder-source.ts";
import type { Source } from "../src/sources/source.ts";
import { openUrlSource } from "../src/sources/url-source.ts";
import { readTask } from "../src/tasks/choose.ts";
import { type Options, readOptions } from "./options.ts";
import { prepare } from "./prepare.ts";
import { formatProfile, openTimedDevice, warmProfile } from "./profile-report.ts";
import { startServer } from "./server.ts";
import { CHARACTER_TOKENS } from "./vocabulary.ts";

/** The positions halfway through the measures `decode` and `concurrent-8`. */
const DECODE_POSITION = 640;
const BATCH_POSITION = 255;

/** Gives each row pages and a slot of state of its own, so that the rows share no more than real ones do. */
async function profileBatch(
  name: string,
  stage: Stage,
  compiled: Compiled,
  executor: Executor,
): Promise<void> {
  const [program] = await executor.bindStage(compileRows(stage, compiled.options, [MAX_ROWS]));
  const position = Math.min(BATCH_POSITION, compiled.options.contextLength - 1);
  const pagesEach = Math.floor(position / KEY_TILE) + 1;
  for (const pool of ["rows", "sequences", "states"]) await executor.grow(pool, MAX_ROWS);
  const rows = Array.from({ length: MAX_ROWS }, (_, sequence) => ({ position, sequence, state: sequence }));
  for (const { sequence } of rows) executor.writeFeed(sequence, Math.floor(Math.random() * CHARACTER_TOKENS));
  for (const table of compiled.resources.filter((resource) => resource.kind === "pageTable")) {
    await executor.grow(table.name, MAX_ROWS * pagesEach);
    for (const { sequence } of rows) {
      const pages = pagesInOrder({ ...table, pages: pagesEach }).map((page) => sequence * pagesEach + page);
      executor.write(table, pages, sequence * table.bytes);
    }
  }
  const times = await warmProfile(executor, program?.dispatches ?? [], { position, tokens: MAX_ROWS, rows });
  console.log(formatProfile(`${name}, decode of ${MAX_ROWS} rows at ${position}`, times));
}

async function profileModel(name: string, source: Source, options: Options): Promise<void> {
  const device = await openTimedDevice(options);
  const task = await readTask(await openModelFiles(source));
  const { quantization } = options;
  const compiled = compileToFit(task.graphs, { quantization, capabilities: device.capabilities });
  const executor = new Executor(device);
  await loadWorkload(task, { compiled, executor, pacer: new Pacer() });
  const [decode] = await executor.bindStage(compiled.stages.decode ?? []);
  const prefill = await executor.bindStage(compiled.stages.prefill ?? []);
  if (!decode) throw new Error(`${name} does not generate.`);
  const { chunkTokens, contextLength } = compiled.options;
  const ids = Uint32Array.from({ length: chunkTokens }, () => Math.random() * CHARACTER_TOKENS);
  executor.write(tokenIds(compiled.options), ids);

  for (const { target, dispatches } of prefill) {
    const step = { position: 0, tokens: Math.min(target.tokens, contextLength) };
    console.log(
      formatProfile(`${name}, prefill of ${step.tokens}`, await warmProfile(executor, dispatches, step)),
    );
  }
  const step = { position: Math.min(DECODE_POSITION, contextLength - 1), tokens: 1 };
  console.log(
    formatProfile(
      `${name}, decode at ${step.position}`,
      await warmProfile(executor, decode.dispatches, step),
    ),
  );
  await profileBatch(name, task.graphs.stages.decode as Stage, compiled, executor);
  device.destroy();
}

const options = readOptions(process.argv.slice(2));
const { model } = options;
if (model) {
  await profileModel(
    model,
    await (existsSync(model) ? openFolderSource(model) : openUrlSource(model, {})),
    options,
  );
} else {
  const [failure] = (
    await prepare(
      options.shapes.map((shape) => ({ shape, engine: "shaderlm" })),
      options,
    )
  ).values();
  if (failure) throw new Error(failure);
  const server = await startServer({ work: options.work });
  for (const shape of options.shapes) {
    const path = options.q4km ? "q4_k_m/model.gguf" : "checkpoint/";
    await profileModel(shape, await openUrlSource(`${server.url}/work/${shape}/${path}`, {}), options);
  }
  await server.close();
}
