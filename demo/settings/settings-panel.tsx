/** Every setting. Those of replies hold from the next one; those of the model need it loaded again. */

import { LoadStatus } from "../loading/load-status.tsx";
import { load, loaded } from "../loading/session.ts";
import { messageOf } from "../wording.ts";
import { ChoiceField, LoadFields, NumberField, TextField } from "./fields.tsx";
import { loadOptions, responseFormat, settings } from "./settings.ts";

export function SettingsPanel() {
  const model = loaded.value;
  const needsReload = model && JSON.stringify(model.options) !== JSON.stringify(loadOptions());
  return (
    <>
      <section class="fields">
        <h3>Replies</h3>
        <TextField label="System prompt" name="systemPrompt" placeholder="The model's own" />
        <TextField label="JSON schema" name="schema" placeholder="Paste one, and every reply will match it" />
        <SchemaFault />
      </section>
      <section class="fields">
        <h3>Sampling</h3>
        <NumberField label="Temperature" name="temperature" min={0} max={2} step="any" />
        <NumberField label="Top-p" name="topP" min={0} max={1} step="any" />
        <NumberField label="Top-k" name="topK" min={0} />
        <NumberField label="Min-p" name="minP" min={0} max={1} step="any" />
        <NumberField label="Repeat penalty" name="repetitionPenalty" min={0} step="any" />
        <NumberField label="Seed" name="seed" min={0} placeholder="Random" />
        <NumberField label="Token limit" name="maxTokens" min={1} placeholder="None" />
      </section>
      <section class="fields">
        <h3>Model</h3>
        <LoadFields />
        {needsReload && (
          <button type="button" class="primary wide" onClick={() => load(model.choice)}>
            Reload the model to apply
          </button>
        )}
        <LoadStatus />
      </section>
      <section class="fields">
        <h3>Page</h3>
        <ChoiceField
          label="Theme"
          name="theme"
          options={{ system: "System", light: "Light", dark: "Dark" }}
        />
      </section>
    </>
  );
}

function SchemaFault() {
  try {
    responseFormat(settings.value.schema);
    return null;
  } catch (error) {
    return <p class="callout bad wide">{messageOf(error)}</p>;
  }
}
