/** The model that is ready to chat. session.ts alone changes it. */

import { computed, signal } from "@preact/signals";
import type { Engine, EngineOptions } from "shaderlm";
import type { Choice } from "./choice.ts";

interface LoadedModel {
  engine: Engine;
  choice: Choice;
  /** As the visitor set them. The engine's context is shorter if the model has no such length. */
  options: EngineOptions;
}

export const loaded = signal<LoadedModel>();

export const canReason = computed(
  () => loaded.value?.engine.info.capabilities.includes("reasoning") ?? false,
);

export const canSee = computed(() => loaded.value?.engine.info.capabilities.includes("images") ?? false);
