/** Checks the arguments of `createEngine` and related functions, before anything is started or fetched. */
import { MAX_CONCURRENCY } from "../../kernels/resources.ts";
import type { LoadWarning } from "../error.ts";
import {
  aBoolean,
  aFunction,
  aPositiveNumber,
  aSignal,
  aString,
  check,
  Fields,
  integerFrom,
  oneOf,
  rule,
} from "../fields.ts";
import type { LoadRequest } from "../protocol/backend.ts";
import type { Architecture } from "./graph/types.ts";
import type { EngineOptions } from "./load-types.ts";

export type CheckedOptions = Omit<EngineOptions, "architecture" | "adapter"> &
  Pick<LoadRequest, "location" | "adapterLocation" | "trace">;

const isText = (value: unknown) => typeof value === "string" && value.trim() !== "";
const aLocation = rule<string>("a Hub id, a URL or a path, a model's Files, or a directory handle", isText);
const aWorker = rule<EngineOptions["worker"]>(
  'true, false, "shared" or a port',
  (value) => aBoolean.accepts(value) || value === "shared" || typeof value === "object",
);
const aCallback = aFunction<(event: unknown) => void>();

export function readOptions(source: unknown, options: unknown): CheckedOptions {
  const fields = new Fields(options ?? {}, "the options", "invalid-option");
  // Pasted text comes with spaces around it, and a form field left empty means the default.
  const text = (key: string) => fields.optional(key, aString)?.trim() || undefined;
  const architecture = fields.optional("architecture", aCallback) as Architecture<never> | undefined;
  const adapter = fields.optional(
    "adapter",
    rule("a source", () => true),
  );
  const checked: CheckedOptions = {
    location: readLocation(source, "The model's source"),
    adapterLocation:
      adapter === undefined || (aString.accepts(adapter) && !isText(adapter))
        ? undefined
        : readLocation(adapter, '"adapter" in the options'),
    quantization: fields.optional("quantization", oneOf("auto", "none", "q8", "q4")),
    kvQuantization: fields.optional("kvQuantization", oneOf("none", "q8")),
    contextLength: fields.optional("contextLength", integerFrom(2)),
    onProgress: fields.optional("onProgress", aCallback),
    onWarning: fields.optional("onWarning", aCallback),
    signal: fields.optional("signal", aSignal),
    revision: text("revision"),
    hubUrl: text("hubUrl"),
    accessToken: text("accessToken"),
    cache: fields.optional("cache", aBoolean),
    worker: fields.optional("worker", aWorker),
    kernels: fields.optional("kernels", oneOf("auto", "portable")),
    maxMemoryBytes: fields.optional("maxMemoryBytes", aPositiveNumber),
    maxConcurrency: fields.optional("maxConcurrency", integerFrom(1, MAX_CONCURRENCY)),
    speculation: fields.optional("speculation", aBoolean),
    vision: fields.optional("vision", aBoolean),
    chatTemplate: fields.optional("chatTemplate", aString),
    trace:
      architecture && (async (headers) => (await import("./graph/trace.ts")).trace(architecture, headers)),
  };
  fields.refuseTheRest();
  return checked;
}

export function readModelId(id: unknown): string {
  return check(id, rule<string>("a Hub id or a URL", isText), "The model's id", "invalid-option").trim();
}

export function warnInConsole({ message }: LoadWarning): void {
  console.warn(`shaderlm: ${message}`);
}

function readLocation(source: unknown, name: string): CheckedOptions["location"] {
  if (typeof source === "object" && source !== null) {
    if ("getFileHandle" in source) return source as FileSystemDirectoryHandle;
    const files = source instanceof File ? [source] : Array.from(source as Iterable<unknown>);
    if (files.length > 0 && files.every((file) => file instanceof File)) {
      // The path is read here, since a File need not keep it on its way to a worker.
      return files.map((file) => [file.webkitRelativePath || file.name, file]);
    }
  }
  return check(source, aLocation, name, "invalid-option").trim();
}
