/** `npm run bench:profile`: where a decode step and a prefill chunk spend their GPU time, on Dawn. */
import { existsSync } from "node:fs";
import { tokenIds } from "../kernels/resources.ts";
import { loadPrograms } from "../src/runtime/programs.ts";
import { openFolderSource } from "../src/sources/folder-source.ts";
import type { Source } from "../src/sources/source.ts";
import { openUrlSource } from "../src/sources/url-source.ts";
import { type Options, readOptions } from "./options.ts";
import { prepare } from "./prepare.ts";
import { formatProfile, openTimedDevice, warmProfile } from "./profile-report.ts";
import { startServer } from "./server.ts";
import { CHARACTER_TOKENS } from "./vocabulary.ts";

/** The middle of the benchmark's decode. */
const DECODE_POSITION = 640;

async function profileModel(name: string, source: Source, options: Options): Promise<void> {
  const device = await openTimedDevice(options);
  const { executor, compiled, decode, prefill } = await loadPrograms(device, source, {
    quantization: options.quantization,
  });
  const { chunkTokens, contextLength } = compiled.target;
  const ids = Uint32Array.from({ length: chunkTokens }, () => Math.random() * CHARACTER_TOKENS);
  executor.write(tokenIds(compiled.target), ids);

  for (const { tokens, dispatches } of prefill) {
    const step = { position: 0, tokens: Math.min(tokens, contextLength) };
    console.log(
      formatProfile(`${name}, prefill of ${step.tokens}`, await warmProfile(executor, dispatches, step)),
    );
  }
  const step = { position: Math.min(DECODE_POSITION, contextLength - 1), tokens: 1 };
  console.log(
    formatProfile(`${name}, decode at ${step.position}`, await warmProfile(executor, decode, step)),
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
