/** Form fields that each show one setting, change it as it is typed, and say what is wrong with it. */

import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";
import { bareAddress } from "../loading/address.ts";
import { CHOICES, type ChoiceName, NUMBERS, type NumberName, readChoice, readNumber } from "./rules.ts";
import { change, type Settings, SPEECH_MODELS, settings } from "./settings.ts";

interface FieldProps<Name> {
  label: string;
  name: Name;
  fault?: string;
  /** Shows where there is no fault. */
  note?: string;
}

type TypedName = Exclude<keyof Settings, "isReasoning">;

/** Returns the control's attributes, and a function that puts the label above it and the message below. */
function useField({ label, name, fault, note }: FieldProps<TypedName>) {
  const id = useId();
  const message = fault ?? note;
  const attributes = {
    id,
    name,
    value: settings.value[name],
    onInput: (event: { currentTarget: { value: string } }) => change({ [name]: event.currentTarget.value }),
    "aria-invalid": fault ? true : undefined,
    "aria-describedby": message && `${id}-message`,
  };
  const frame = (control: ComponentChildren, { isWide = false } = {}) => (
    <div class={isWide ? "field wide" : "field"}>
      <label for={id}>{label}</label>
      {control}
      {message && (
        <p id={`${id}-message`} class={fault ? "note bad" : "note"} role="status">
          {message}
        </p>
      )}
    </div>
  );
  return { attributes, frame };
}

/** A text input: one of type "number" hides from the page what it cannot read, such as `0,7`. */
export function NumberField(props: FieldProps<NumberName> & { placeholder?: string | number | null }) {
  const { name, placeholder } = props;
  const { attributes, frame } = useField({ ...props, fault: readNumber(name, settings.value[name]).fault });
  // A phone's keypad has no minus.
  const inputMode = NUMBERS[name].least < -1 ? "text" : "decimal";
  return frame(
    <input
      inputMode={inputMode}
      autocomplete="off"
      placeholder={`${placeholder ?? "Default"}`}
      {...attributes}
    />,
  );
}

export function TextField(props: FieldProps<"systemPrompt" | "schema"> & { placeholder: string }) {
  const { attributes, frame } = useField(props);
  return frame(<textarea rows={3} placeholder={props.placeholder} {...attributes} />, { isWide: true });
}

export function ChoiceField(props: FieldProps<ChoiceName> & { isWide?: boolean }) {
  const { attributes, frame } = useField(props);
  return frame(
    <select {...attributes} value={readChoice(props.name, attributes.value)}>
      {Object.entries(CHOICES[props.name]).map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
    </select>,
    props,
  );
}

export function SpeechModelField() {
  const { attributes, frame } = useField({
    label: "Speech model",
    name: "speechModel",
    note: "Any Whisper model's Hub id. Tiny is faster than base, and small is more accurate.",
  });
  return frame(
    <>
      <input
        list="speech-models"
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        placeholder={SPEECH_MODELS[0]}
        {...attributes}
        // Settings are stored, so they may not hold the secret of a signed address.
        onInput={(event) => change({ speechModel: bareAddress(event.currentTarget.value) })}
      />
      <datalist id="speech-models">
        {SPEECH_MODELS.map((id) => (
          <option key={id} value={id} />
        ))}
      </datalist>
    </>,
    { isWide: true },
  );
}

export function SpokenLanguageField() {
  const { attributes, frame } = useField({
    label: "Spoken language",
    name: "spokenLanguage",
    note: "Its English name or its code, such as German or de.",
  });
  return frame(<input autocomplete="off" placeholder="Detect" {...attributes} />, { isWide: true });
}

/** The settings that take effect when a model is loaded. */
export function LoadFields({ contextNote }: { contextNote?: string }) {
  return (
    <>
      <ChoiceField label="Quantization" name="quantization" />
      <NumberField label="Context length" name="contextLength" note={contextNote} />
      <ChoiceField label="Kernels" name="kernels" />
    </>
  );
}
