/** The models of `shaderlm serve`: their names, the options that each one gets, and their loads. */
import { existsSync } from "node:fs";
import { realpath } from "node:fs/promises";
import type { EngineOptions, SupportedModel } from "../engine/load-types.ts";
import { inspectModel } from "../engine/node.ts";
import { createNodeEngine } from "../engine/node-platform.ts";
import { withoutQuery } from "../engine/start.ts";
import type { Engine } from "../engine/types.ts";
import { ShaderLMError } from "../error.ts";
import type { ReaderSettings } from "../tasks/chat/images/files/reader.ts";
import { engineOptions, type ModelValues, NO_MODEL, usageError } from "./arguments.ts";
import { isLanguageModel, type ServedModel } from "./router.ts";
import { type ProgressBar, progressBar } from "./terminal.ts";

const texts = { type: "string", multiple: true } as const;
/** The flags that also take NAME=VALUE, for one of the models. */
export const SCOPED_FLAGS = {
  adapter: texts,
  "chat-template": texts,
  revision: texts,
  quantization: texts,
  "context-length": texts,
};

type ScopedFlag = keyof typeof SCOPED_FLAGS;
type Values = Omit<ModelValues, ScopedFlag> & Partial<Record<ScopedFlag, string[]>>;

/** A name has no slash, so no URL or Hub id begins like this. */
const NAMED = /^(\w[\w.:-]*)=(.+)$/;

interface Plan {
  name: string;
  location: string;
  options: EngineOptions;
  bar: ProgressBar;
}

export interface Plans {
  models: Plan[];
  /** With several models, the options that were given to none of them by name. Each goes to the models that it suits. */
  unscoped: Pick<EngineOptions, "contextLength" | "quantization" | "vision">;
}

/** Checks the arguments, and opens no model. */
export function planModels(positionals: string[], values: Values): Plans {
  const models = positionals.map(readName);
  const names = models.map(({ name }) => name);
  if (names.length === 0) throw usageError(NO_MODEL);
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated !== undefined)
    throw usageError(`"${repeated}" is named twice. Leave one out, or give each a name, as in NAME=<model>.`);

  /** The last value of each flag that is for `name`, or with no name, for no model in particular. */
  function scopedTo(name?: string): Pick<ModelValues, ScopedFlag> {
    const scopeOf = (value: string) => names.find((each) => value.startsWith(`${each}=`));
    const entries = (Object.keys(SCOPED_FLAGS) as ScopedFlag[]).flatMap((flag) =>
      (values[flag] ?? [])
        .filter((value) => scopeOf(value) === name)
        .map((value) => [flag, name === undefined ? value : value.slice(name.length + 1)]),
    );
    return Object.fromEntries(entries);
  }
  const { vision, ...others } = values;
  const common = Object.fromEntries(Object.entries(others).filter(([flag]) => !(flag in SCOPED_FLAGS)));
  const unscoped = { ...scopedTo(), vision };
  const isAlone = models.length === 1;
  for (const flag of isAlone ? [] : (["adapter", "chat-template", "revision"] as const)) {
    if (unscoped[flag])
      throw usageError(
        `With several models, say which one --${flag} is for: --${flag} NAME=VALUE, where NAME is one of ${names.join(", ")}.`,
      );
  }
  return {
    models: models.map((model) => ({
      ...model,
      options: engineOptions({ ...common, ...(isAlone && unscoped), ...scopedTo(model.name) }),
      bar: progressBar(process.stderr, isAlone ? {} : model),
    })),
    unscoped: isAlone ? {} : engineOptions(unscoped),
  };
}

function readName(argument: string): Pick<Plan, "name" | "location"> {
  const text = argument.trim();
  // A folder may be called "lr=0.1", and a GGUF tag may follow it.
  const isPath = [text, text.replace(/:[^:=]+$/, "")].some((path) => existsSync(path));
  const [, name = withoutQuery(text), location = text] = (!isPath && NAMED.exec(text)) || [];
  return { name, location };
}

/** Loads one model after another. If one fails, none stays loaded. */
export async function loadModels(plans: Plans, images: ReaderSettings): Promise<ServedModel[]> {
  const isAlone = plans.models.length === 1;
  const served: ServedModel[] = [];
  const engines = new Map<string, Engine>();
  try {
    for (const { name, location, options, bar } of isAlone ? plans.models : await shareOptions(plans)) {
      // Two names for one model with the same options cost no more memory.
      const key = JSON.stringify([await realpath(location).catch(() => location), options]);
      const engine =
        engines.get(key) ??
        (await createNodeEngine(location, { ...options, onProgress: bar.show, onWarning: bar.warn }, images)
          .catch((error) => Promise.reject(isAlone ? error : naming(name, error)))
          // An image encoder that loads later would leave its bar on the screen.
          .finally(() => bar.setShown(false)));
      engines.set(key, engine);
      served.push({ name, source: withoutQuery(location), capabilities: engine.info.capabilities, engine });
    }
    return served;
  } catch (error) {
    await disposeOf(served);
    throw error;
  }
}

export async function disposeOf(models: ServedModel[]): Promise<void> {
  await Promise.all(models.map(({ engine }) => engine.dispose()));
}

/**
 * Reads every model's headers, to learn which of them the unscoped options suit. So a misspelt last model is also
 * reported before the first one downloads.
 */
async function shareOptions({ models, unscoped }: Plans): Promise<Plan[]> {
  const inspected: (Plan & SupportedModel)[] = [];
  for (const plan of models)
    inspected.push({
      ...plan,
      ...(await inspect(plan).catch((error) => Promise.reject(naming(plan.name, error)))),
    });

  const { contextLength, quantization, vision } = unscoped;
  const sees = ({ capabilities }: SupportedModel) => capabilities.includes("images");
  if (vision && !inspected.some(sees))
    throw usageError("--vision is given, but none of the models takes images.");
  if ((contextLength || quantization) && !inspected.some(isLanguageModel)) {
    const flag = contextLength ? "--context-length" : "--quantization";
    throw usageError(
      `With several models, ${flag} is for the language models, and there is none. Write ${flag} NAME=VALUE.`,
    );
  }
  return inspected.map((model) => {
    const options = { ...model.options, vision: vision && sees(model) };
    if (!isLanguageModel(model)) return { ...model, options };
    options.quantization ??= quantization;
    if (contextLength && !options.contextLength) {
      options.contextLength = Math.min(contextLength, model.maxPositions);
      if (options.contextLength < contextLength)
        model.bar.warn({
          message: `The context is ${model.maxPositions} tokens, which is this model's limit.`,
        });
    }
    return { ...model, options };
  });
}

async function inspect({ location, options, bar }: Plan): Promise<SupportedModel> {
  const found = await inspectModel(location, {
    ...options,
    // The load repeats the other warnings. These two explain a wait.
    onWarning: (warning) => /^(rate-limited|retrying)$/.test(warning.code) && bar.warn(warning),
  });
  if (found.supported) return found;
  throw new ShaderLMError(found.code, found.reason);
}

function naming(name: string, cause: Error): Error {
  const message = `${name} did not load. ${cause.message}`;
  return cause instanceof ShaderLMError
    ? new ShaderLMError(cause.code, message, { cause })
    : new Error(message, { cause });
}
