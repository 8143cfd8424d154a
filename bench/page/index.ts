/** The benchmark's page. It holds one engine and the clock; Node decides what to ask of it. */
import { checkAccuracy } from "./accuracy.ts";
import type { Contender, Conversation, ModelSettings, Request } from "./contender.ts";
import { loadShaderlm } from "./shaderlm.ts";
import { loadTransformers } from "./transformers.ts";
import { loadWllama } from "./wllama.ts";

const LOADERS = { shaderlm: loadShaderlm, wllama: loadWllama, "transformers.js": loadTransformers };

export type EngineName = keyof typeof LOADERS;

let contender: Contender;

const bench = {
  async describeAdapter() {
    const adapter = await navigator.gpu?.requestAdapter({ powerPreference: "high-performance" });
    if (!adapter) return undefined;
    const { vendor, architecture, description, isFallbackAdapter } = adapter.info;
    const name = [vendor, architecture, description].filter(Boolean).join(" ");
    return { name, isFallbackAdapter, features: [...adapter.features].sort() };
  },

  async load(engine: EngineName, settings: ModelSettings) {
    const startMs = performance.now();
    contender = await LOADERS[engine](settings);
    return { loadMs: performance.now() - startMs, info: contender.info };
  },

  /** A cache that grows with use changes this. */
  info: () => contender.info,

  checkAccuracy: (folderUrl: string) => checkAccuracy(contender, folderUrl),

  chat: (conversation: Conversation) => contender.chat?.(conversation),

  /** The wall-clock time of one whole request, which must have done exactly the work asked. */
  async timeMs(request: Request): Promise<number> {
    const startMs = performance.now();
    const { promptTokens, cachedTokens, newTokens } = await contender.generate(request);
    const elapsedMs = performance.now() - startMs;
    const { prompt, primedTokens = 0 } = request;
    if (promptTokens !== prompt.length || newTokens !== request.newTokens || cachedTokens > primedTokens) {
      throw new Error(
        `Asked for ${request.newTokens} tokens after ${prompt.length}, with at most ${primedTokens} cached, ` +
          `but got ${newTokens} after ${promptTokens}, with ${cachedTokens} cached.`,
      );
    }
    return elapsedMs;
  },
};

window.bench = bench;

declare global {
  interface Window {
    bench: typeof bench;
  }
}
