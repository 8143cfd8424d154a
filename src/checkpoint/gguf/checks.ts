/** Refuses, before any weight is fetched, a GGUF file that would not run as its model should. */
import { FAMILIES } from "../../../models/index.ts";
import { ShaderLMError } from "../../error.ts";
import type { Fields } from "../../fields.ts";
import { Graph, Scope } from "../../graph/index.ts";
import type { Catalog } from "../../graph/scope.ts";
import { weightsIn } from "../../graph/weight.ts";
import type { Checkpoint } from "../types.ts";
import { catalogOf, namesOf } from "./catalog.ts";
import type { GgufFile } from "./file.ts";
import type { Entry, Translation } from "./translation.ts";
import { GGML_TYPES, READABLE_TYPES } from "./types.ts";

/** By `general.type`. */
const OTHER_FILES = {
  mmproj: "is a multimodal projector (mmproj). Choose the language model's own file",
  adapter: "is a GGUF LoRA adapter. Only PEFT adapters can be applied",
  imatrix: "is an importance matrix, which only llama-quantize reads. Choose a model's file",
};

/** The readable type to recommend in place of an unreadable one, by an upper limit on the latter's bits per weight. */
const SUBSTITUTES = [
  [3, "Q2_K"],
  [4, "Q3_K_M"],
  [6, "Q4_K_M"],
] as const;

const MAX_NAMED_TYPES = 8;

/** A type of a fork or of a later llama.cpp is taken to have the commonest size. */
function bitsOf(name: string): number {
  const type = [...GGML_TYPES.values()].find((each) => each.name === name);
  return type ? (8 * type.blockBytes) / type.blockWeights : 4.5;
}

export function refuseOtherFiles(name: string, metadata: Fields, tensors: Checkpoint): void {
  const refuse = (problem: string) => new ShaderLMError("model-not-found", `${name} ${problem}.`);
  for (const [type, problem] of Object.entries(OTHER_FILES))
    if (metadata.is("general.type", type)) throw refuse(problem);
  if (metadata.is("general.architecture", "clip")) throw refuse(OTHER_FILES.mmproj);
  if (tensors.size === 0) throw refuse("has no tensors: it holds only a vocabulary");
  // Only this key tells a file of Hadamard-rotated weights from any other of its architecture.
  const rotation = "prism.hadamard.version";
  if (metadata.has(rotation))
    throw metadata.unsupported(rotation, "weights that need a Hadamard transform are not supported");
}

export function refuseOtherTypes({ name, tensors }: GgufFile): void {
  const all = new Set([...tensors.values()].map(({ dtype }) => dtype));
  const others = [...all].filter((type) => !READABLE_TYPES.includes(type));
  if (others.length === 0) return;
  const bits = Math.min(...others.map(bitsOf));
  const [, nearest = "Q8_0"] = SUBSTITUTES.find(([limit]) => bits < limit) ?? [];
  const advice = nearest === "Q4_K_M" ? nearest : `${nearest}, which is nearest in size, or Q4_K_M`;
  const types = others.slice(0, MAX_NAMED_TYPES).join(" and ");
  throw new ShaderLMError(
    "unsupported-config",
    `${name} has tensors of type ${types}, which cannot be read. Choose a file of ${advice}.`,
  );
}

/**
 * Builds the model's graph once, so that a fault is reported by GGUF's names, and no tensor goes unread. The catalog
 * keeps only this family's names, since an adapter would be accepted for any other, and do nothing.
 */
export async function checkedCatalog(
  file: GgufFile,
  translation: Translation,
  config: Fields,
): Promise<Catalog> {
  const read = await config.choice("model_type", Object.fromEntries(FAMILIES))();
  const architecture = read(config);
  if (!architecture.isEncoder && file.settings.is("attention.causal", false))
    throw file.settings.unsupported("attention.causal", "this architecture has only causal attention");

  const catalog = catalogOf(file, translation);
  const taken = new Set<string>();
  const watched = [...catalog].map(([name, entry]): [string, Entry] => [
    name,
    {
      ...entry,
      recipe(extent) {
        taken.add(name);
        return entry.recipe(extent);
      },
    },
  ]);
  const graph = new Graph();
  try {
    const root = new Scope(new Map(watched));
    const output = architecture.build(graph, root);
    if (config.has("num_labels")) {
      const hiddenStates = architecture.isEncoder ? output : graph.input(config.positive("hidden_size"));
      architecture.classify(graph, root, { hiddenStates, labelCount: config.positive("num_labels") });
    }
  } catch (error) {
    throw error instanceof ShaderLMError ? withStoredNames(error, file, translation) : error;
  }
  const pieces = weightsIn(graph.operations).flatMap(({ pieces }) => pieces);
  const used = new Set(pieces.map(({ storage }) => storage?.values.tensor));
  for (const name of file.tensors.keys()) {
    if (!used.has(name) && !file.values.has(name) && !translation.isUnused?.(name))
      throw file.invalidTensor(name, `has no place in the architecture ${translation.config.model_type}`);
  }
  for (const [name, storedName] of namesOf(file, translation))
    if (!taken.has(name) && !translation.isUnused?.(storedName)) catalog.delete(name);
  return catalog;
}

function withStoredNames(error: ShaderLMError, file: GgufFile, translation: Translation): ShaderLMError {
  const [, name] = /^(?:The checkpoint has no tensor|Tensor) "(.*?)"/.exec(error.message) ?? [];
  const [, storedName] = [...namesOf(file, translation)].find(([each]) => each === name) ?? [];
  if (!storedName) return error;
  const message = error.message
    .replace(`"${name}"`, `"${storedName}"`)
    .replace("the config", "the metadata")
    .replace("The checkpoint has", "There is");
  return new ShaderLMError(error.code, `${file.name} does not fit its architecture. ${message}`);
}
