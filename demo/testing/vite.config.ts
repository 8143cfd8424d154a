/** The page with the scripted engine in place of the real one, for tests and for bench/chat-page.ts. */

import { join } from "node:path";
import { mergeConfig } from "vite";
import demo from "../vite.config.ts";

export default mergeConfig(demo, {
  root: join(import.meta.dirname, ".."),
  logLevel: "warn",
  resolve: { alias: { shaderlm: join(import.meta.dirname, "scripted-engine.ts") } },
  build: { outDir: "../bench/dist/scripted-demo", emptyOutDir: true },
});
