import { Readback } from "../../src/gpu/readback.ts";
import { recordPass } from "../../src/runtime/executor.ts";
import { activation, MAX_ROWS, tensorBytes } from "../resources.ts";
import { chunks, loadCase } from "./case.ts";

/** The bits of each output for `tokens` tokens, decoded `rows` at a time. */
export async function decodeBits({ device, capabilities }, testCase, rows, tokens = MAX_ROWS) {
  const steps = chunks(...Array(tokens / rows).fill(rows));
  const { executor, dispatches, outputs, target, feed } = await loadCase(
    device,
    { ...testCase, decoding: true, steps },
    { ...capabilities, software: false },
  );
  const bits = outputs.map(() => []);
  for (const step of steps) {
    feed(step);
    await device.run((encoder) => recordPass(encoder, dispatches, [step]));
    for (const [index, tensor] of outputs.entries()) {
      const contents = await new Readback(device, executor.bufferOf(activation(tensor, target))).read();
      bits[index].push(...new Uint32Array(contents, 0, tensorBytes(tensor, rows) / 4));
    }
  }
  return { bits, names: dispatches.map(({ name }) => name).join("\n") };
}
