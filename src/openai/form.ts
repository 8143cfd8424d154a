/** The multipart body of an audio route, as the object that its endpoint takes. */
import { ShaderLMError } from "../error.ts";

const MAX_FIELDS = 100;

/** A form holds only text, so these fields are read as JSON would give them. Anything else is left for the endpoint to refuse. */
function typedValue(name: string, value: FormDataEntryValue): unknown {
  if (typeof value !== "string" || name === "prompt") return value;
  const text = value.trim();
  if (text === "") return undefined;
  if (name === "temperature" && !Number.isNaN(Number(text))) return Number(text);
  // Python writes "True".
  return name === "stream" && /^(true|false)$/i.test(text) ? text.toLowerCase() === "true" : value;
}

export async function readForm(request: Request): Promise<Record<string, unknown>> {
  const form = await request.formData().catch((cause) => {
    throw new ShaderLMError("invalid-request", `The body must be multipart/form-data (${cause}).`, { cause });
  });
  const fields = new Map<string, unknown>();
  let count = 0;
  form.forEach((value, key) => {
    if (++count > MAX_FIELDS)
      throw new ShaderLMError("invalid-request", `A form has at most ${MAX_FIELDS} fields.`);
    const name = key.replace(/\[\]$/, "");
    if (name !== key || name === "timestamp_granularities")
      fields.set(name, [fields.get(name) ?? [], value].flat());
    else if (!fields.has(name)) fields.set(name, typedValue(name, value));
    else throw new ShaderLMError("invalid-request", `The form has "${name.slice(0, 60)}" twice.`);
  });
  return Object.fromEntries(fields);
}
