/** The kernels run from source in most tests. This compiles them with the names that the browser's build gives them. */
import { fileURLToPath } from "node:url";
import { afterAll, expect, test } from "vitest";
import { create } from "webgpu";
import { compileCase } from "../../kernels/testing/case.ts";
import { TABLES } from "../../kernels/testing/tables.ts";
import { minifiedWgsl } from "../../scripts/minify-wgsl.ts";
import {
  compileGraph,
  fewLayersOf,
  INT8,
  PORTABLE,
  samplerLaunchesOf,
} from "../../src/compiler/testing/models.ts";
import { compose, fetchFragments } from "../../src/gpu/compose.ts";
import { openDevice } from "../../src/gpu/device.ts";

const SOURCES = import.meta.glob("../../{kernels,src}/**/*.wgsl", {
  query: "?raw",
  import: "default",
  eager: true,
});

// Dawn aborts the process if this object is collected while a device lives.
globalThis.nullGpu = create(["backend=null"]);
const device = await openDevice(globalThis.nullGpu);
afterAll(() => device.destroy());

const plugin = minifiedWgsl();
const asInScript = (text) => plugin.transform(text, "script.ts");
const builtFiles = new Map(
  Object.entries(SOURCES).map(([path, source]) => {
    const module = plugin.load(`${fileURLToPath(new URL(path, import.meta.url))}?raw`);
    return [source, JSON.parse(module.replace("export default ", ""))];
  }),
);

function builtCode({ fragments, constants }, bindings) {
  const built = {
    fragments: fragments.map((text) => builtFiles.get(text) ?? asInScript(text)),
    constants: JSON.parse(asInScript(JSON.stringify(constants))),
  };
  return compose(built, { has: (name) => bindings[name] !== undefined }).code;
}

test("every way in which the cases and the sampler join fragments compiles", async () => {
  const cases = Object.values(TABLES)
    .flat()
    .filter(({ benchmarkOnly }) => !benchmarkOnly);
  const large = compileGraph(fewLayersOf("qwen3-8b"), { capabilities: INT8 });
  const launches = [
    ...[PORTABLE, INT8].flatMap((capabilities) =>
      cases.flatMap((each) => compileCase(each, capabilities).launches),
    ),
    ...large.stages.decode[0].launches,
    ...samplerLaunchesOf(large),
  ];
  const seen = new Set();
  const failures = [];
  for (const { name, shader, bindings } of launches) {
    const fetched = await fetchFragments(shader);
    const key = fetched.fragments.join();
    if (seen.has(key)) continue;
    seen.add(key);
    const code = builtCode(fetched, bindings);
    await device
      .checked(() => void device.handle.createShaderModule({ code }))
      .catch((error) => failures.push(`${name}: ${error}`));
  }
  expect(seen.size).toBeGreaterThan(50);
  expect(failures).toEqual([]);
});
