/** The suggested models, then any others that are cached, each with its size and whether it is downloaded or fits. */

import { Trash2 } from "lucide-preact";
import type { CachedModel } from "shaderlm";
import { IconButton } from "../ui/buttons.tsx";
import { rescueFocus } from "../ui/focus.ts";
import { formatBytes, joinFacts } from "../wording.ts";
import { cachedModels, deleteFromCache, isSpeechModel } from "./cache.ts";
import { type Choice, choiceOf, chosen, keyOf, linkedHub, titleOf, versionOf } from "./choice.ts";
import { modelMemoryBytes } from "./gpu.ts";
import { SUGGESTIONS, type Suggestion } from "./suggestions.ts";

interface Row {
  choice: Choice;
  suggestion?: Suggestion;
  cached?: CachedModel;
}

export function ModelList({ onChoose }: { onChoose(choice: Choice): void }) {
  const rows = new Map<string, Row>();
  for (const suggestion of SUGGESTIONS) {
    const choice = { name: suggestion.id, hubUrl: linkedHub };
    rows.set(keyOf(choice), { choice, suggestion });
  }
  for (const cached of cachedModels.value) {
    const choice = choiceOf(cached);
    rows.set(keyOf(choice), { choice, ...rows.get(keyOf(choice)), cached });
  }
  return (
    <div class="models" role="radiogroup" aria-label="Models">
      {[...rows].map(([key, row]) => (
        <ModelRow key={key} {...row} onChoose={() => onChoose(row.choice)} />
      ))}
    </div>
  );
}

function ModelRow({ choice, suggestion, cached, onChoose }: Row & { onChoose(): void }) {
  const key = keyOf(choice);
  const version = versionOf(choice);
  const title = version ? `${titleOf(choice)} (${version})` : titleOf(choice);
  async function remove(model: CachedModel) {
    // Deleting a repository's id deletes its GGUF files too.
    const hasGguf = cachedModels.value.some(({ id }) => id.startsWith(`${model.id}:`));
    if (!confirm(`Delete ${title}${hasGguf ? " and its GGUF files" : ""} from this device?`)) return;
    await deleteFromCache(model);
    rescueFocus(`.models [value="${CSS.escape(key)}"]`, ".models :checked", ".models input");
  }
  const isForDictation = !suggestion && isSpeechModel(choice);
  return (
    <div class="model">
      <label>
        <input
          type="radio"
          name="model"
          value={key}
          disabled={isForDictation}
          checked={!isForDictation && !chosen.value.files && key === keyOf(chosen.value)}
          onChange={onChoose}
        />
        <strong>{title}</strong>
        <span class="note">{suggestion?.remark ?? choice.name}</span>
        <span class="size">{formatBytes(suggestion?.downloadBytes ?? cached?.bytes ?? 0)}</span>
        <Availability suggestion={suggestion} cached={cached} />
        {suggestion && <span class="note abilities">{abilitiesOf(suggestion)}</span>}
        {isForDictation && <span class="note abilities">For dictation. It cannot chat</span>}
      </label>
      {cached && (
        <IconButton label={`Delete ${title} from this device`} icon={Trash2} onClick={() => remove(cached)} />
      )}
    </div>
  );
}

function abilitiesOf({ seesPictures, reasons, callsTools, languages, wasRun }: Suggestion): string {
  return joinFacts([
    languages,
    seesPictures ? "Pictures" : "",
    reasons ? "Reasons" : "",
    callsTools ? "Tools" : "",
    wasRun ? "Tested" : "Untested",
  ]);
}

function Availability({ suggestion, cached }: Omit<Row, "choice">) {
  if (cached?.complete) return <span class="note good">Downloaded</span>;
  if (cached) return <span class="note">Partly downloaded</span>;
  if (!suggestion) return null;
  if (!modelMemoryBytes) return <span class="note">Needs {formatBytes(suggestion.gpuBytes)}</span>;
  const fits = suggestion.gpuBytes <= modelMemoryBytes;
  return <span class={fits ? "note" : "note wary"}>{fits ? "Should fit" : "May not fit"}</span>;
}
