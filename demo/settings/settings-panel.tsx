/** Every setting. Those of replies apply from the next reply, and those of the model once it is loaded again. */

import { LoadStatus } from "../loading/load-status.tsx";
import { canSee, loaded } from "../loading/loaded.ts";
import { load, loading } from "../loading/session.ts";
import { cappedContext } from "../wording.ts";
import {
  ChoiceField,
  LoadFields,
  NumberField,
  SpeechModelField,
  SpokenLanguageField,
  TextField,
} from "./fields.tsx";
import { readSchema } from "./rules.ts";
import { faultyLoadSetting, loadOptions, publishedSampling, settings } from "./settings.ts";

export function SettingsPanel() {
  const model = loaded.value;
  const hasChanged = model && JSON.stringify(model.options) !== JSON.stringify(loadOptions());
  const published = publishedSampling();
  const schemaFault = readSchema(settings.value.schema).fault;
  return (
    <>
      <section class="fields">
        <h3>Replies</h3>
        <TextField label="System prompt" name="systemPrompt" placeholder="The model's own" />
        <TextField
          label="JSON schema"
          name="schema"
          placeholder="Paste one, and every reply will match it"
          fault={schemaFault && `This is ${schemaFault}`}
        />
        {canSee.value && (
          <ChoiceField
            label="Picture detail"
            name="pictureDetail"
            note="Low is faster and takes less of the context, but misses small print."
            isWide
          />
        )}
      </section>
      <section class="fields">
        <h3>Sampling</h3>
        <NumberField label="Temperature" name="temperature" placeholder={published.temperature} />
        <NumberField label="Top-p" name="topP" placeholder={published.top_p} />
        <NumberField label="Top-k" name="topK" placeholder={published.top_k} />
        <NumberField label="Min-p" name="minP" placeholder={published.min_p} />
        <NumberField
          label="Repeat penalty"
          name="repetitionPenalty"
          placeholder={published.repetition_penalty}
        />
        <NumberField
          label="Presence penalty"
          name="presencePenalty"
          placeholder={published.presence_penalty}
        />
        <NumberField label="Seed" name="seed" placeholder="Random" />
        <NumberField label="Token limit" name="maxTokens" placeholder="None" />
        <p class="note wide">A field that is empty or not valid takes the model's own value.</p>
      </section>
      <section class="fields">
        <h3>Model</h3>
        <LoadFields
          contextNote={model && !hasChanged ? cappedContext(model.options, model.engine.info) : undefined}
        />
        {hasChanged && !loading.value && !faultyLoadSetting() && (
          <button type="button" class="primary load wide" onClick={() => load(model.choice)}>
            Reload the model to apply
          </button>
        )}
        <LoadStatus />
      </section>
      <section class="fields">
        <h3>Dictation</h3>
        <SpeechModelField />
        <SpokenLanguageField />
      </section>
      <section class="fields">
        <h3>Page</h3>
        <ChoiceField label="Theme" name="theme" />
      </section>
    </>
  );
}
