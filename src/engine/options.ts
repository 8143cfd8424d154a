/** Checks the arguments of `createEngine`, before anything is started or fetched. */
import {
  aBoolean,
  aPositiveNumber,
  aSignal,
  aString,
  check,
  Fields,
  integerFrom,
  oneOf,
  rule,
} from "./fields.ts";
import type { EngineOptions, LoadProgress } from "./load-types.ts";

export interface CheckedOptions extends EngineOptions {
  location: string;
}

const aLocation = rule<string>(
  "a Hub id, a URL or a path",
  (value) => typeof value === "string" && value.trim() !== "",
);
const aCallback = rule<(progress: LoadProgress) => void>(
  "a function",
  (value) => typeof value === "function",
);

export function readOptions(source: unknown, options: unknown): CheckedOptions {
  const fields = new Fields(options ?? {}, "the options", "invalid-option");
  // Pasted text comes with spaces around it, and a form field left empty means the default.
  const text = (key: string) => fields.optional(key, aString)?.trim() || undefined;
  const checked = {
    location: check(source, aLocation, "The model's source", "invalid-option").trim(),
    quantization: fields.optional("quantization", oneOf("auto", "none", "q8", "q4")),
    contextLength: fields.optional("contextLength", integerFrom(2)),
    onProgress: fields.optional("onProgress", aCallback),
    signal: fields.optional("signal", aSignal),
    revision: text("revision"),
    hubUrl: text("hubUrl"),
    accessToken: text("accessToken"),
    worker: fields.optional("worker", aBoolean),
    kernels: fields.optional("kernels", oneOf("auto", "portable")),
    maxMemoryBytes: fields.optional("maxMemoryBytes", aPositiveNumber),
  };
  fields.refuseTheRest();
  return checked;
}
