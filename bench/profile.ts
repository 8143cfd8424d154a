/** `npm run bench:profile`: where a decode step and a prefill chunk spend their GPU time, on Dawn. */
import { existsSync } from "node:fs";
import { tokenIds } from "../kernels/resources.ts";
import { compileToFit } from "../src/compiler/fit.ts";
import { Executor } from "../src/runtime/executor.ts";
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

/** The middle of the benchmark's decode. */
const DECODE_POSITION = 640;

async function profileModel(name: string, source: Source, options: Options): Promise<void> {
  const device = await openTimedDevice(options);
  const task = await readTask(source);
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
    await profileModel(shape, await openUrlSource(`${server.url}/work/${shape}/checkpoint/`, {}), options);
  }
  await server.close();
}
