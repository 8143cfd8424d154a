/** The library build. `vite build` writes the browser's files to dist/, and `vite build --ssr` adds Node's. */
import { readFile, writeFile } from "node:fs/promises";
import { join, parse } from "node:path";
import { build, defineConfig, type Plugin, type Rolldown, type UserConfig } from "vite";
import { minifiedWgsl } from "./scripts/minify-wgsl.ts";
import { orderedModules } from "./scripts/order-modules.ts";
import { unaliasedExports } from "./scripts/unalias-exports.ts";

/**
 * Left alone, Vite would bundle the engine a second time for the worker, behind a URL that the bundlers
 * of our users cannot follow. So the worker is an entry of its own, and the form that those bundlers look
 * for is hidden until after minifying.
 */
function plainWorkerUrl(): Plugin {
  const placeholder = "SHADERLM_WORKER_ARGUMENTS";
  const argumentsFor = (path: string) => `new URL("${path}", import.meta.url), { type: "module" }`;
  return {
    name: "plain-worker-url",
    enforce: "pre",
    transform: (code) => code.replaceAll(argumentsFor("./worker.ts"), placeholder),
    generateBundle(_options, bundle) {
      for (const file of Object.values(bundle)) {
        if (file.type === "chunk") file.code = file.code.replaceAll(placeholder, argumentsFor("./worker.js"));
      }
    },
  };
}

/** Bundles `entry` with all that it imports on demand. */
function buildOneFile(entry: string, outDir: string, plugins: Plugin[] = []) {
  return build({
    configFile: false,
    logLevel: "warn",
    plugins,
    build: {
      target: "es2023",
      outDir,
      emptyOutDir: false,
      lib: { entry, formats: ["es"], fileName: parse(entry).name },
      rolldownOptions: { output: { codeSplitting: false, minify: true, comments: false } },
    },
  });
}

const serviceWorker: Plugin = {
  name: "service-worker",
  async writeBundle({ dir = "dist" }) {
    const plugins = [plainWorkerUrl(), minifiedWgsl(), withoutByteTables];
    await buildOneFile("src/engine/service-worker.ts", dir, plugins);
  },
};

/**
 * Vite 7 cannot bundle a worker that imports on demand, unless it is configured to. So whole-worker/ holds the worker
 * as one file, and a twin of index.js that finds it there. The name stays worker.js, since esbuild's users put a
 * file of that name beside their bundle.
 */
const wholeWorker: Plugin = {
  name: "whole-worker",
  async writeBundle({ dir = "dist" }) {
    const outDir = join(dir, "whole-worker");
    await buildOneFile(join(dir, "worker.js"), outDir);
    const index = await readFile(join(dir, "index.js"), "utf8");
    await writeFile(join(outDir, "index.js"), index.replace(/(?<=(from|import\()["`])\.\//g, "../"));
  },
};

/**
 * One file gzips better than many, so a chat needs only two beside the entries: shared.js, which is what the
 * page's thread imports, and engine.js. The code that starts the worker stays where the worker cannot reach it,
 * since bundlers refuse that cycle.
 */
function sharedChunk(id: string, graph: Rolldown.ChunkingContext): string | undefined {
  const importers = new Set([id]);
  for (const each of importers)
    for (const next of graph.getModuleInfo(each)?.importers ?? []) importers.add(next);
  const isInPage = [...importers].some((each) => each.endsWith("/src/engine/index.ts"));
  return isInPage && !/src\/engine\/(index|worker-start)\.ts$/.test(id) ? "shared" : undefined;
}

/**
 * A page without a worker imports load.ts on demand, and gets there through load-in-page.js. Rolldown would otherwise
 * make an object of its exports, with a helper from another file, which would cost every load a round trip.
 */
const loadInPage: Plugin = {
  name: "load-in-page",
  enforce: "pre",
  resolveDynamicImport: (source, importer) =>
    source === "./load.ts" && importer?.endsWith("/worker-start.ts") ? "load-in-page" : undefined,
  load: (id) => (id === "load-in-page" ? 'export { loadInBrowser } from "/src/engine/load.ts";' : undefined),
};

/** Tokenizers.js builds two tables as it loads, which the one class that we take from it never reads. */
const withoutByteTables: Plugin = {
  name: "without-byte-tables",
  transform: (code, id) =>
    id.includes("/@huggingface/tokenizers/")
      ? code.replace(/^var (BYTES_TO_UNICODE|UNICODE_TO_BYTES) = /gm, "$&/* @__PURE__ */ ")
      : undefined,
};

const browser: UserConfig = {
  plugins: [
    plainWorkerUrl(),
    minifiedWgsl(),
    orderedModules,
    loadInPage,
    withoutByteTables,
    unaliasedExports(["engine.js", "shared.js"]),
    wholeWorker,
    serviceWorker,
  ],
  build: {
    target: "es2023",
    lib: {
      entry: {
        index: "src/engine/index.ts",
        worker: "src/engine/worker.ts",
        graph: "src/engine/graph/index.ts",
      },
      formats: ["es"],
    },
    rolldownOptions: {
      output: {
        chunkFileNames: "[name].js",
        codeSplitting: {
          groups: [{ name: sharedChunk }, { name: "engine", test: /src\/(engine\/load|worker\/host)\.ts$/ }],
        },
        // Vite keeps a library's whitespace for the sake of bundlers, but plain pages fetch these files as they are.
        minify: true,
        comments: false,
        // The minifier inlines a small number only if it stays a `const`.
        topLevelVar: false,
      },
    },
    license: { fileName: "third-party-licenses.md" },
  },
};

const node: UserConfig = {
  // Dawn and sharp are native code, so they alone stay outside the bundle.
  ssr: { noExternal: true, external: ["webgpu", "sharp"] },
  build: {
    target: "node20",
    emptyOutDir: false,
    rolldownOptions: {
      input: {
        node: "src/engine/node.ts",
        "node-graph": "src/engine/graph/node.ts",
        cli: "src/cli/main.ts",
      },
      output: { chunkFileNames: "node/[name].js" },
    },
  },
};

export default defineConfig(({ isSsrBuild }) => (isSsrBuild ? node : browser));
