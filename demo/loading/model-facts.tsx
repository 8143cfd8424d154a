/** What the chosen model would cost: an estimate at first, and the engine's own figures once asked for. */

import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { inspectModel, type ModelInspection } from "shaderlm";
import { loadOptions } from "../settings/settings.ts";
import { CANNOT_CHAT, formatBytes, messageOf } from "../wording.ts";
import { type Choice, locate } from "./choice.ts";
import { gpu } from "./gpu.ts";
import { SUGGESTIONS } from "./suggestions.ts";

interface Props {
  choice: Choice;
  /** Reading a model's headers is a download too, so it waits for a click. */
  mayInspect: boolean;
  onAsk(): void;
}

export function ModelFacts({ choice, mayInspect, onAsk }: Props) {
  const facts = useSignal<{ text: string; isFault?: boolean }>();
  const settings = loadOptions();
  useEffect(() => {
    facts.value = undefined;
    if (!mayInspect || !gpu.value.adapter) return undefined;
    facts.value = { text: "Reading the model's headers…" };
    const controller = new AbortController();
    const { source, options } = locate(choice);
    inspectModel(source, { ...options, ...settings, signal: controller.signal })
      .then(describe, (error) => ({ text: messageOf(error), isFault: true }))
      .then((found) => {
        if (!controller.signal.aborted) facts.value = found;
      });
    return () => controller.abort();
  }, [choice, mayInspect, JSON.stringify(settings)]);

  function describe(found: ModelInspection) {
    if (!found.supported) return { text: found.reason, isFault: true };
    if (!found.capabilities.includes("completions")) return { text: CANNOT_CHAT, isFault: true };
    const missingBytes = choice.files ? 0 : found.downloadBytes - found.cachedBytes;
    const download = missingBytes > 0 ? formatBytes(missingBytes) : "Nothing";
    return { text: `${download} to download, and ${formatBytes(found.gpuBytes)} of GPU memory.` };
  }

  const estimate = SUGGESTIONS.find(({ id }) => id === choice.name);
  return (
    <p class={facts.value?.isFault ? "note bad" : "note"} role="status">
      {facts.value?.text ?? (estimate && `Needs about ${formatBytes(estimate.gpuBytes)} of GPU memory. `)}
      {!facts.value && gpu.value.adapter && choice.name.trim() && (
        <button type="button" class="link" onClick={onAsk}>
          Check the size
        </button>
      )}
    </p>
  );
}
