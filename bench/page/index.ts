/** The benchmark's page. It holds one engine and the clock; Node decides what to ask of it. */
import { checkAccuracy, checkLogprobs } from "./accuracy.ts";
import type { Contender, Conversation, ModelSettings, ReplyRequest, Request } from "./contender.ts";
import { loadShaderlm } from "./shaderlm.ts";
import { type Round, timeRound } from "./stopwatch.ts";
import { loadTransformers } from "./transformers.ts";
import { loadWllama } from "./wllama.ts";

const LOADERS = { shaderlm: loadShaderlm, wllama: loadWllama, "transformers.js": loadTransformers };

export type BrowserEngineName = keyof typeof LOADERS;

let contender: Contender;

const bench = {
  async describeAdapter() {
    const adapter = await navigator.gpu?.requestAdapter({ powerPreference: "high-performance" });
    if (!adapter) return undefined;
    const { vendor, architecture, description, isFallbackAdapter } = adapter.info;
    const name = [vendor, architecture, description].filter(Boolean).join(" ");
    return { name, isFallbackAdapter, features: [...adapter.features].sort() };
  },

  async load(engine: BrowserEngineName, settings: ModelSettings) {
    await contender?.unload?.();
    const startMs = performance.now();
    contender = await LOADERS[engine](settings);
    return { loadMs: performance.now() - startMs, info: contender.info };
  },

  /** Read again after the measures, since the KV cache grows with use. */
  info: () => contender.info,

  checkAccuracy: (folderUrl: string) => checkAccuracy(contender, folderUrl),

  checkLogprobs: (folderUrl: string, company: Request[]) => checkLogprobs(contender, folderUrl, company),

  chat: (conversation: Conversation) => contender.chat?.(conversation),

  timeReply(request: ReplyRequest) {
    if (!contender.timeReply) throw new Error("This engine cannot speculate.");
    return contender.timeReply(request);
  },

  time: (round: Round) => timeRound(contender, round),
};

window.bench = bench;

declare global {
  interface Window {
    bench: typeof bench;
  }
}
