/** The library build. `vite build` writes the browser's files to dist/, and `vite build --ssr` adds Node's. */
import { defineConfig, type Plugin, type UserConfig } from "vite";
import { minifiedWgsl } from "./scripts/minify-wgsl.ts";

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
    transform: (code) => code.replace(argumentsFor("./worker.ts"), placeholder),
    generateBundle(_options, bundle) {
      for (const file of Object.values(bundle)) {
        if (file.type === "chunk") file.code = file.code.replace(placeholder, argumentsFor("./worker.js"));
      }
    },
  };
}

const browser: UserConfig = {
  plugins: [plainWorkerUrl(), minifiedWgsl],
  build: {
    target: "es2023",
    lib: { entry: { index: "src/engine/index.ts", worker: "src/engine/worker.ts" }, formats: ["es"] },
    // Vite keeps a library's whitespace for the sake of bundlers, but plain pages fetch these files as they are.
    rolldownOptions: { output: { chunkFileNames: "[name].js", minify: true, comments: false } },
    license: { fileName: "third-party-licenses.md" },
  },
};

const node: UserConfig = {
  // Dawn is native code, so it alone stays outside the bundle.
  ssr: { noExternal: true, external: ["webgpu"] },
  build: {
    target: "node20",
    emptyOutDir: false,
    rolldownOptions: { input: { node: "src/engine/node.ts" }, output: { codeSplitting: false } },
  },
};

export default defineConfig(({ isSsrBuild }) => (isSsrBuild ? node : browser));
