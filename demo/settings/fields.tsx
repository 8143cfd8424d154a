/** Form fields that each show one setting, and change it as it is typed. */

import { change, type Settings, settings } from "./settings.ts";

interface Field {
  label: string;
  name: Exclude<keyof Settings, "isReasoning">;
}

const boundTo = (name: Field["name"]) => ({
  value: settings.value[name],
  onInput: (event: { currentTarget: { value: string } }) => change({ [name]: event.currentTarget.value }),
});

type NumberProps = Field & { min: number; max?: number; step?: number | "any"; placeholder?: string };

export function NumberField({ label, name, ...attributes }: NumberProps) {
  return (
    <label>
      {label}
      <input type="number" placeholder="Default" {...attributes} {...boundTo(name)} />
    </label>
  );
}

export function TextField({ label, name, placeholder }: Field & { placeholder: string }) {
  return (
    <label class="wide">
      {label}
      <textarea name={name} rows={3} placeholder={placeholder} {...boundTo(name)} />
    </label>
  );
}

export function ChoiceField({ label, name, options }: Field & { options: Record<string, string> }) {
  return (
    <label>
      {label}
      <select {...boundTo(name)}>
        {Object.entries(options).map(([value, text]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

/** The settings that take effect when a model is loaded. */
export function LoadFields() {
  return (
    <>
      <ChoiceField
        label="Quantization"
        name="quantization"
        options={{ auto: "Automatic", q4: "4 bits", q8: "8 bits", none: "As stored" }}
      />
      <NumberField label="Context length" name="contextLength" min={2} />
      <ChoiceField label="Kernels" name="kernels" options={{ auto: "Fastest", portable: "Portable" }} />
    </>
  );
}
