/**
 * Inspects each model that the chat page suggests, and fails if an id, a size or a capability is wrong. It reads
 * headers alone, from HF_ENDPOINT or else the Hub, and needs `npm run build` and WebGPU. An argument names another list.
 */
import { join, resolve } from "node:path";
import { inspectModel } from "shaderlm";
import { runnerImport } from "vite";

/** The list's sizes are rounded, and GPU memory also depends on the GPU's kernels. */
const TOLERANCES = { downloadBytes: 0.05, gpuBytes: 0.15 };

async function problemsOf(suggestion) {
  // No token is sent, since a visitor has none. The cache would answer for an id that is gone.
  const options = { hubUrl: process.env.HF_ENDPOINT, cache: false };
  const model = await inspectModel(suggestion.id, options).catch(({ code, message }) => ({
    code,
    reason: message,
  }));
  if (!model.supported) return [`${model.code}: ${model.reason}`];

  const problems = [];
  for (const [size, tolerance] of Object.entries(TOLERANCES)) {
    if (Math.abs(suggestion[size] - model[size]) > tolerance * model[size]) {
      problems.push(`${size} is ${model[size]}, but is listed as ${suggestion[size]}`);
    }
  }
  const listed = {
    chat: true,
    images: suggestion.seesPictures,
    reasoning: suggestion.reasons,
    tools: suggestion.callsTools,
  };
  for (const [capability, isListed] of Object.entries(listed)) {
    if (model.capabilities.includes(capability) !== isListed) {
      problems.push(`"${capability}" is ${isListed ? "listed, but absent" : "present, but not listed"}`);
    }
  }
  return problems;
}

const list = resolve(process.argv[2] ?? join(import.meta.dirname, "../demo/loading/suggestions.ts"));
const { module } = await runnerImport(list);
for (const suggestion of module.SUGGESTIONS) {
  const problems = await problemsOf(suggestion);
  console.log(`${problems.length > 0 ? "FAIL" : "ok  "} ${suggestion.id}`);
  for (const problem of problems) console.log(`     ${problem}`);
  if (problems.length > 0) process.exitCode = 1;
}
