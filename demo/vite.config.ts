import { defaultClientConditions, defineConfig } from "vite";
import { offline } from "./offline/vite-plugin.ts";

export default defineConfig({
  // Relative links let any host serve the built files from any folder.
  base: "./",
  // An unknown path is a 404, not index.html: it may be a model's file.
  appType: "mpa",
  plugins: [offline()],
  build: {
    target: "es2023",
    // The page's Content-Security-Policy allows no data: URL.
    assetsInlineLimit: 0,
  },
  // With these two, the worker fetches each model family and feature on first use.
  worker: { format: "es" },
  resolve: { conditions: ["shaderlm-split-worker", ...defaultClientConditions] },
});
