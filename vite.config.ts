/** The library build. `vite build` writes the browser's files to dist/, and `vite build --ssr` adds Node's. */
import { defineConfig, type Plugin, type UserConfig } from "vite";

/**
 * Left alone, Vite would bundle the engine a second time for the worker, behind a URL that the bundlers
 * of our users cannot follow. So the worker is an entry of its own, and its URL is hidden until the end.
 */
function plainWorkerUrl(): Plugin {
  const placeholder = "SHADERLM_WORKER_URL";
  return {
    name: "plain-worker-url",
    enforce: "pre",
    transform: (code) => code.replace(`new URL("./worker.ts", import.meta.url)`, placeholder),
    renderChunk: (code) => code.replace(placeholder, `new URL("./worker.js", import.meta.url)`),
  };
}

const browser: UserConfig = {
  plugins: [plainWorkerUrl()],
  build: {
    target: "es2023",
    lib: { entry: { index: "src/engine/index.ts", worker: "src/engine/worker.ts" }, formats: ["es"] },
    rolldownOptions: { output: { chunkFileNames: "[name].js" } },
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
