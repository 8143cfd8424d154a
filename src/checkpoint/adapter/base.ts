/** Finds the base of an adapter that is given as the model, as transformers does. */
import { type ErrorCode, type LoadWarning, ShaderLMError } from "../../error.ts";
import { HUB_ID, parseLocation } from "../../sources/location.ts";
import { ADAPTER_CONFIG_FILE, type Source } from "../../sources/source.ts";
import { INDEX_FILE, SINGLE_FILE } from "../safetensors-header.ts";
import { readBaseName } from "./config.ts";
import { type Adapter, PICKLE_FILE, WEIGHTS_FILE } from "./index.ts";

const REVISION = /^\w[\w.+-]*(\/\w[\w.+-]*)*$/;
/** A URL, or a share on another machine. */
const ELSEWHERE = /^([a-z][\w+.-]+:|[/\\]{2})/i;

const BASE_FAULTS: readonly ErrorCode[] = ["model-not-found", "access-denied", "unsupported-config"];
const REFUSALS: readonly ErrorCode[] = [
  ...BASE_FAULTS,
  "invalid-file",
  "invalid-config",
  "unsupported-architecture",
  "missing-tensor",
  "invalid-tensor",
];
const ADVICE = "Pass the base as the model, and the adapter as `adapter`.";

interface Base {
  readonly location: string;
  readonly revision: string | undefined;
  /** Only an adapter on this disk may name a path. For any other, `location` is a Hub id. */
  readonly mayBePath: boolean;
}

/** What the caller gave for the source that holds the adapter. */
interface Given {
  readonly location: unknown;
  readonly hubUrl?: string;
}

/** Undefined for a source on this device. */
const webLocationOf = (source: Source, { location, hubUrl }: Given) =>
  typeof location === "string" && source.placeOf ? parseLocation(location, { hubUrl }) : undefined;

/** Whether the adapter is in a Hub repository other than its base. Weights beside it are then often merged already. */
function namesAnother(source: Source, given: Given, base: string): boolean {
  const place = webLocationOf(source, given);
  return place?.kind === "hub" && HUB_ID.test(base) && place.id.toLowerCase() !== base.toLowerCase();
}

/** Returns undefined if the base is the weights beside the adapter. */
export async function findBase(
  { source, config: { base } }: Adapter,
  given: Given,
): Promise<Base | undefined> {
  if (!namesAnother(source, given, base.name) && (await holdsWeights(source))) return undefined;

  const isOnDisk = typeof given.location === "string" && !webLocationOf(source, given);
  const isHubId = HUB_ID.test(base.name);
  const isUsable = isHubId || (isOnDisk && base.name !== "" && !ELSEWHERE.test(base.name));
  if (isUsable && REVISION.test(base.revision ?? "main"))
    return { location: base.name, revision: base.revision, mayBePath: isOnDisk };
  const problem = isUsable
    ? `names the revision ${JSON.stringify(base.revision)} of its base, which is no branch, tag or commit`
    : base.name
      ? `names its base as ${JSON.stringify(base.name)}, which is no Hub id, and may be a path on the trainer's machine`
      : "does not name its base";
  throw new ShaderLMError("model-not-found", `The adapter ${source.name} ${problem}. ${ADVICE}`);
}

/** Adds to a base's error that the adapter named that base, and how to choose another. */
export function explainBaseFailure(error: unknown, { source, config }: Adapter): unknown {
  if (!(error instanceof ShaderLMError)) return error;
  // The file, and not the caller, has given a name that is neither a folder nor a Hub id.
  const isUnknown = error.code === "invalid-option" && error.message.includes(`"${config.base.name}"`);
  const code = isUnknown ? "model-not-found" : error.code;
  if (!BASE_FAULTS.includes(code)) return error;
  const message = `${error.message} The adapter ${source.name} names ${config.base.name} as its base. ${ADVICE}`;
  return new ShaderLMError(code, message, { cause: error });
}

/**
 * For a source whose adapter has failed with `error`: warns if its own weights seem to be merged ones, so that the
 * caller loads those, and otherwise throws the error.
 */
export async function passOverAdapter(
  source: Source,
  error: unknown,
  given: Given & { onWarning?(warning: LoadWarning): void },
): Promise<void> {
  if (!(error instanceof ShaderLMError)) throw error;
  // Offline, a source has its weights only if an earlier load took them.
  const anyBytes = { file: ADAPTER_CONFIG_FILE, start: 0, end: Number.MAX_SAFE_INTEGER };
  const isOffline = error.code === "download-failed" && (await source.placeOf?.(anyBytes)) === "unreachable";
  if (!(REFUSALS.includes(error.code) || isOffline) || !(await holdsWeights(source))) throw error;
  const sizes = await Promise.all([WEIGHTS_FILE, PICKLE_FILE].map((path) => source.sizeOf(path)));
  const isLeftOver = !isOffline && sizes.every((size) => size === undefined);
  if (!isLeftOver && !namesAnother(source, given, await readBaseName(source).catch(() => ""))) throw error;
  const message = `${source.name} is loaded from its own weights, without its adapter. ${error.message.replace(ADVICE, "")}`;
  given.onWarning?.({ code: "unused-adapter", message: message.trim() });
}

async function holdsWeights(source: Source): Promise<boolean> {
  const names = await source.list?.();
  if (names) return names.includes(SINGLE_FILE) || names.includes(INDEX_FILE);
  if ((await source.readFile("config.json")) === undefined) return false;
  return (
    (await source.sizeOf(SINGLE_FILE)) !== undefined || (await source.readFile(INDEX_FILE)) !== undefined
  );
}
