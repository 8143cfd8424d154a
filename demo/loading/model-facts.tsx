/** What the chosen model would cost: an estimate at first, and the engine's own figures once asked for. */

import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import type { EngineOptions, SupportedModel } from "shaderlm";
import { FaultCallout } from "../faults/fault-callout.tsx";
import { loadOptions } from "../settings/settings.ts";
import { rescueFocus } from "../ui/focus.ts";
import { cappedContext, formatBytes } from "../wording.ts";
import { type Choice, suggestionFor } from "./choice.ts";
import { gpu } from "./gpu.ts";
import { inspect, type Verdict } from "./inspection.ts";

interface Props {
  choice: Choice;
  /** Reading a model's headers is a download too, so it waits for a click. */
  mayInspect: boolean;
  onAsk(): void;
}

export function ModelFacts({ choice, mayInspect, onAsk }: Props) {
  const verdict = useSignal<Verdict>();
  const options = loadOptions();
  const inspects = mayInspect && gpu.value.adapter !== undefined;
  useEffect(() => {
    verdict.value = undefined;
    if (!inspects) return undefined;
    const controller = new AbortController();
    inspect(choice, { ...options, signal: controller.signal }).then((found) => {
      if (!controller.signal.aborted) verdict.value = found;
    });
    return () => controller.abort();
  }, [choice, inspects, JSON.stringify(options)]);

  function ask() {
    onAsk();
    rescueFocus("button.load");
  }

  const { model, fault } = verdict.value ?? {};
  const estimate = suggestionFor(choice);
  return (
    <div class={fault ? "wide" : "note"} role="status">
      {fault && <FaultCallout fault={fault} />}
      {model && describe(model, choice, options)}
      {inspects && !verdict.value && "Reading the model's headers…"}
      {!inspects && estimate && `Needs about ${formatBytes(estimate.gpuBytes)} of GPU memory. `}
      {!inspects && gpu.value.adapter && choice.name.trim() && (
        <button type="button" class="link" onClick={ask}>
          Check the size
        </button>
      )}
    </div>
  );
}

function describe(model: SupportedModel, { files }: Choice, options: EngineOptions): string {
  const missingBytes = files ? 0 : model.downloadBytes - model.cachedBytes;
  const download = missingBytes > 0 ? formatBytes(missingBytes) : "Nothing";
  const cost = `${download} to download, and ${formatBytes(model.gpuBytes)} of GPU memory.`;
  return `${cost} ${cappedContext(options, model) ?? ""}`.trim();
}
