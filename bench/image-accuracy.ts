/**
 * `npm run bench:image-accuracy -- --model FOLDER [--detail low] [--only none,auto] [--kernels portable]`:
 * SmolVLM-256M-Instruct on real photos against transformers, on Dawn, at each quantisation.
 */
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { createEngine } from "shaderlm";
import { measurePhoto, readPhotoCases, SMOLVLM } from "../e2e/images/photo-accuracy.ts";
import { markdownTable } from "./report.ts";

const QUANTIZATIONS = ["none", "auto", "q4"] as const;

const text = { type: "string" } as const;
const { values } = parseArgs({ options: { model: text, detail: text, only: text, kernels: text } });
if (!values.model) throw new Error(`Pass --model with a folder that holds ${SMOLVLM}.`);
const cases = readPhotoCases().filter(({ detail }) => detail === (values.detail ?? detail));
const kernels = values.kernels === "portable" ? "portable" : "auto";

const meanOf = (all: number[]) => (all.reduce((sum, each) => sum + each, 0) / all.length).toExponential(2);

const rows: string[][] = [];
for (const quantization of QUANTIZATIONS.filter((each) => values.only?.split(",").includes(each) ?? true)) {
  const engine = await createEngine(resolve(values.model), { quantization, kernels, contextLength: 2048 });
  const setting = `${quantization} (${engine.info.weightFormat}, ${engine.info.kernelTier})`;
  const all: number[] = [];
  for (const each of cases) {
    const { promptTokens, text, expectedText, divergences } = await measurePhoto(engine, each);
    const name = `${each.photo}, ${each.detail}`;
    console.error(`${setting} ${name}: ${text}`);
    if (text !== expectedText) console.error(`  transformers: ${expectedText}`);
    const tokens = `${promptTokens} of ${each.promptIds.length}`;
    rows.push([setting, name, tokens, text === expectedText ? "same" : "differs", meanOf(divergences)]);
    all.push(...divergences);
  }
  rows.push([setting, "all", "", "", meanOf(all)]);
  await engine.dispose();
}
console.log(markdownTable(["Quantisation", "Photo", "Prompt tokens", "Greedy text", "Mean KL"], rows));
