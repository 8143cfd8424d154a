/** Builds the benchmark into bench/dist, which runs with Node, playwright-core and webgpu alone. */
import { defineConfig } from "vite";

export default defineConfig({
  root: import.meta.dirname,
  logLevel: "warn",
  ssr: { noExternal: [/^@huggingface/, /^@eslint-community/, /^@noble/] },
  build: {
    ssr: true,
    target: "es2023",
    // Other tools build into this folder too.
    emptyOutDir: false,
    rolldownOptions: {
      input: {
        main: "main.ts",
        chart: "chart.ts",
        profile: "profile.ts",
        kernels: "kernels.js",
        quantization: "quantization.ts",
        limits: "limits.ts",
        masks: "masks.ts",
        "chat-page": "chat-page.ts",
        screenshot: "screenshot.ts",
        "cached-load": "cached-load.ts",
        bandwidth: "kernels-bandwidth.ts",
        embeddings: "embeddings.ts",
        "embeddings-page": "embeddings-page.ts",
        "image-accuracy": "image-accuracy.ts",
        images: "images.ts",
        "images-page": "images-page.ts",
        "speech-accuracy": "speech-accuracy.ts",
        rerank: "rerank.ts",
        speech: "speech.ts",
        "speech-page": "speech-page.ts",
        page: "page/index.ts",
      },
      output: { chunkFileNames: "[name].js" },
    },
  },
});
