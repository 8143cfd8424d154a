/** Builds the benchmark into bench/dist, which runs with Node and playwright-core alone. */
import { defineConfig } from "vite";

export default defineConfig({
  root: import.meta.dirname,
  logLevel: "warn",
  build: {
    ssr: true,
    target: "es2023",
    // Other tools build into this folder too.
    emptyOutDir: false,
    rolldownOptions: {
      input: { main: "main.ts", chart: "chart.ts", page: "page/index.ts" },
      output: { chunkFileNames: "[name].js" },
    },
  },
});
