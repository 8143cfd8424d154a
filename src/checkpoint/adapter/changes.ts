/** Says what each tensor of an adapter does to its base. A tensor that does nothing known is refused. */
import { ShaderLMError } from "../../error.ts";
import type { Factor } from "../../graph/lora.ts";
import { isStoredType } from "../../graph/storage.ts";
import type { Extent } from "../../graph/weight.ts";
import type { Checkpoint, StoredTensor } from "../types.ts";
import { type AdapterConfig, endsWithPath } from "./config.ts";
import { IMAGE_ENCODER, NEVER_RUN, type Place, placeOf, plainName, STACKED_EXPERTS } from "./names.ts";

/** Keeps an adapter's tensors and files apart from its base's. No shard's name has a colon. */
export const ADAPTER_PREFIX = "adapter:";

const MAX_NAME_LENGTH = 256;
const PEFT_PREFIX = /^base_model\.model\./;
/** Captures the module, the wrappers between it and this factor, the kind of module, and the factor. */
const FACTOR = /^(.+?)((?:\.base_layer)*)\.lora_(embedding_)?([AB])((?:\.default)?(?:\.weight)?)$/;
const TOKENS = /^(.+)\.token_adapter\.trainable_tokens_delta$/;
/** Under these, PEFT saves the base's own tensor, which it loads in place. */
const WRAPPED_ORIGINAL = /\.(token_adapter|base_layer|original_module)(?=\.)/g;
const WRAPPED_COPY = /\.modules_to_save(\.default)?(?=\.)/;
/** The tensors that `target_parameters` can name, in the order in which PEFT wraps their module. */
const PARAMETERS = ["weight", "gate_up_proj", "down_proj"];

/** A tensor of the adapter, by its name with ADAPTER_PREFIX. */
export type Named = StoredTensor & { readonly tensor: string };

/** A pair of factors, and the extent of their product. */
export interface Update extends Extent, Place {
  readonly tensor: string;
  readonly rank: number;
  readonly scale: number;
  factorsOf(expert: number): { down: Factor; up: Factor };
}

/** Row `i` of the tensor replaces the row of token `ids[i]`. */
export type TrainedTokens = Named & { readonly ids: readonly number[] };

/** Each map is keyed by the `plainName` of the base's tensor. */
export interface Changes {
  /** The updates of single experts are under the name of their stack. */
  readonly updates: ReadonlyMap<string, readonly Update[]>;
  /** New values of the base's tensor, which a tied table shares. */
  readonly overwritten: ReadonlyMap<string, Named>;
  /** From `modules_to_save`: these replace one module's tensor, and so untie a table. */
  readonly copies: ReadonlyMap<string, Named>;
  readonly tokens: ReadonlyMap<string, TrainedTokens>;
}

export function badTensor(adapter: string, { tensor }: { tensor: string }, problem: string): ShaderLMError {
  const name = tensor.slice(ADAPTER_PREFIX.length, MAX_NAME_LENGTH);
  return new ShaderLMError("invalid-tensor", `Tensor "${name}" of the adapter ${adapter} ${problem}.`);
}

export interface PartChanges {
  readonly text: Changes;
  /** A fault in the image encoder's tensors is kept for the first image, since the text model runs without them. */
  readonly encoder: Changes | ShaderLMError;
}

export const countOf = ({ updates, overwritten, copies, tokens }: Changes): number =>
  updates.size + overwritten.size + copies.size + tokens.size;

export function readChanges(adapter: string, tensors: Checkpoint, config: AdapterConfig): PartChanges {
  const plainOf = (key: string) => plainName(key.slice(0, MAX_NAME_LENGTH));
  const run = [...tensors].filter(([key]) => !NEVER_RUN.test(plainOf(key)));
  const read = (isOfEncoder: boolean) =>
    readPart(
      adapter,
      new Map(run.filter(([key]) => IMAGE_ENCODER.test(plainOf(key)) === isOfEncoder)),
      config,
    );
  if (run.length === 0) throw noTextTensor(adapter);
  const text = read(false);
  try {
    return { text, encoder: read(true) };
  } catch (error) {
    if (!(error instanceof ShaderLMError) || countOf(text) === 0) throw error;
    return { text, encoder: error };
  }
}

export const noTextTensor = (adapter: string): ShaderLMError =>
  new ShaderLMError("missing-tensor", `The adapter ${adapter} has no tensor of the text model.`);

function readPart(adapter: string, tensors: Checkpoint, config: AdapterConfig): Changes {
  const updates = new Map<string, Update[]>();
  const [overwritten, copies] = [new Map<string, Named>(), new Map<string, Named>()];
  const tokens = new Map<string, TrainedTokens>();
  const places = new Set<string>();
  const named = (key: string, stored: StoredTensor) => ({ ...stored, tensor: ADAPTER_PREFIX + key });

  for (const [key, stored] of tensors) {
    const own = named(key, stored);
    const refuse = (problem: string) => badTensor(adapter, own, problem);
    if (key.length > MAX_NAME_LENGTH) throw refuse("has too long a name");
    const name = key.replace(PEFT_PREFIX, "");
    if (!isStoredType(stored.dtype)) throw refuse(`is ${stored.dtype}, not F32, F16 or BF16`);

    const [, module, wrappers = "", isEmbedding, letter, suffix = ""] = FACTOR.exec(name) ?? [];
    const [, table] = TOKENS.exec(name) ?? [];
    if (module) {
      const partnerKey = key.slice(0, -suffix.length - 1) + (letter === "A" ? "B" : "A") + suffix;
      const partner = tensors.get(partnerKey);
      if (!partner) throw refuse(`lacks its partner "${partnerKey}"`);
      if (letter === "B") continue;
      const target = targetOf(module, wrappers.split(".").length - 1, config);
      if (!target) throw refuse(`adapts none of the "target_parameters" that are supported`);
      const plain = plainName(target.tensor);
      const settings = { ...config.loraOf(target.key), isStack: STACKED_EXPERTS.test(plain), refuse };
      const read = isEmbedding ? embeddingFactors : linearFactors;
      const update = { ...read(own, named(partnerKey, partner), settings), ...placeOf(plain) };
      const others = updates.get(update.stack) ?? [];
      const isMixed = others[0] && (others[0].expert === undefined) !== (update.expert === undefined);
      if (places.has(plain) || isMixed) throw refuse("adapts a matrix that another tensor adapts too");
      places.add(plain);
      others.push(update);
      updates.set(update.stack, others);
    } else if (table) {
      const ids = config.trainableTokensOf(table);
      if (!ids || stored.shape.length !== 2 || stored.shape[0] !== ids.length)
        throw refuse(
          `has shape [${stored.shape.join(", ")}], which "trainable_token_indices" does not imply`,
        );
      tokens.set(plainName(`${table}.weight`), { ...own, ids });
    } else if (name.includes("lora_")) {
      throw refuse(
        name.includes("lora_magnitude") ? "is of DoRA, which is not supported" : "is not of a plain LoRA",
      );
    } else {
      const original = name.replace(WRAPPED_ORIGINAL, "");
      const isCopy =
        original === name && config.copiedModules.some((each) => `.${name}`.includes(`.${each}.`));
      (isCopy ? copies : overwritten).set(plainName(original.replace(WRAPPED_COPY, "")), own);
    }
  }
  return { updates, overwritten, copies, tokens };
}

/**
 * The tensor that a module's factors adapt, and the name that patterns match. PEFT wraps a module once for each of its
 * targeted parameters, and the factors of the last are outermost, at a `depth` of zero.
 */
function targetOf(module: string, depth: number, { targetParameters }: AdapterConfig) {
  const targeted = PARAMETERS.map((parameter) => `${module}.${parameter}`).filter(
    (name) =>
      name.endsWith(".weight") !== module.endsWith(".experts") &&
      targetParameters.some((end) => endsWithPath(name, end)),
  );
  const tensor = targeted.at(-1 - depth);
  if (tensor) return { tensor, key: tensor };
  return depth > 0 || module.endsWith(".experts") ? undefined : { tensor: `${module}.weight`, key: module };
}

interface Settings {
  rank: number;
  scale: number;
  isStack: boolean;
  refuse(problem: string): ShaderLMError;
}

/** Checks that A is [experts * rank, inputs] and B [outputs, rank * experts]. */
function measure(a: Named, b: Named, { rank, isStack, refuse }: Settings) {
  const [[ranks = 0, inputs = 0], [outputs = 0, ranksOfB]] = [a.shape, b.shape];
  const shapes = `has shape [${a.shape.join(", ")}] and its partner [${b.shape.join(", ")}]`;
  if (a.shape.length !== 2 || b.shape.length !== 2)
    throw refuse(`${shapes}: only linear layers and embeddings can be adapted, not convolutions`);
  if (ranks !== ranksOfB || (isStack ? ranks % rank !== 0 : ranks !== rank))
    throw refuse(`${shapes}, but adapter_config.json gives them a rank of ${rank}`);
  return { experts: ranks / rank, inputs, outputs };
}

/** The factors have the same shapes for GPT-2's transposed weights, so `fan_in_fan_out` changes nothing. */
function linearFactors(a: Named, b: Named, settings: Settings): Omit<Update, keyof Place> {
  const { experts, inputs, outputs } = measure(a, b, settings);
  const { rank, scale } = settings;
  const factorsOf = (expert: number) => ({
    down: { tensor: a.tensor, first: expert * rank * inputs, step: 1, rankStep: inputs },
    up: { tensor: b.tensor, first: expert, step: rank * experts, rankStep: experts },
  });
  return { tensor: a.tensor, rank, scale, experts, rows: outputs, columns: inputs, factorsOf };
}

/** An embedding's inputs are its rows, so the update is the transpose of B * A. */
const embeddingFactors = (a: Named, b: Named, settings: Settings) =>
  transposed(linearFactors(a, b, settings));

function transposed<Pair extends Omit<Update, keyof Place>>(update: Pair): Pair {
  function factorsOf(expert: number) {
    const { down, up } = update.factorsOf(expert);
    return { down: up, up: down };
  }
  return { ...update, rows: update.columns, columns: update.rows, factorsOf };
}

/** For an adapter that `takesStacksAsTransposed`, over a family whose stacks are not. */
export function withStacksTransposed(changes: Changes): Changes {
  const turn = (update: Update) =>
    STACKED_EXPERTS.test(update.stack) && update.expert === undefined ? transposed(update) : update;
  return { ...changes, updates: new Map([...changes.updates].map(([name, all]) => [name, all.map(turn)])) };
}
