/**
 * Sorts a folder's GGUF files into models, and picks one by its tag, from names alone. Tags are matched as llama.cpp
 * matches them, except that a tag which fits several models is refused where llama.cpp takes the first.
 */
import { ShaderLMError } from "../error.ts";

export interface GgufModel {
  /** Selects the model in its folder: its quantisation, or its path if the quantisation is unknown or not unique. */
  readonly tag: string;
  /** The file, or all its splits in order, whether they are there or not. */
  readonly paths: readonly string[];
}

const DEFAULT_TAG = "Q4_K_M";
const SPLIT = /-(\d{5})-of-(\d{5})(?=\.gguf$)/i;
const EXTENSION = /\.gguf$/i;
/** Files that are no model themselves: image encoders, draft models, and the resource forks that macOS leaves. */
const COMPANION = /mmproj|^(mtp|dflash|eagle3|dspark|draft)[-_.]|^\._/i;
/** Full models have these words in their names too, so such a file is skipped only if another file lacks them. */
const PERHAPS_COMPANION = /[-_.](mtp|dflash|eagle3|dspark|draft)[-_.]/i;
/** "UD-" marks Unsloth's own mixtures, which lie beside the plain ones. */
const QUANTIZATION =
  /(?<=^|[-_./ ])(UD-)?([IT]?Q\d(_[A-Z\d]{1,3})*|B?FP?(16|32)|(MX|NV)FP4(_MOE)?)(?=$|[-_./ ])/gi;
const MAX_LISTED = 40;
/** Encoders are small beside their models, and suffer more from rounding. F32 is twice the size for nothing. */
const PROJECTOR_TYPES = ["F16", "BF16", "Q8_0", "F32"];

/** The models among a folder's paths. */
export function ggufModelsIn(paths: readonly string[]): GgufModel[] {
  const files = ggufFilesIn(paths).filter((path) => !isCompanion(baseName(path)));
  const certain = files.filter((path) => !PERHAPS_COMPANION.test(baseName(path)));
  const byStem = new Map<string, string>();
  // Some repositories hold a model both whole and split. The whole file sorts last, and wins.
  for (const path of (certain.length > 0 ? certain : files).toSorted()) byStem.set(stemOf(path), path);
  const stemsOf = new Map<string | undefined, string[]>();
  for (const stem of byStem.keys()) {
    const quantization = quantizationOf(stem);
    const alike = stemsOf.get(quantization) ?? [];
    alike.push(stem);
    stemsOf.set(quantization, alike);
  }
  const tags = new Map<string | undefined, string | undefined>();
  for (const [quantization, alike] of stemsOf) {
    // Beside "model-Q4_K_M", a variant such as "model-Q4_K_M-hip-optimized" goes by its path.
    const plain = alike.length > 1 ? alike.filter(endsWithQuantization) : alike;
    if (plain.length === 1) tags.set(plain[0], quantization);
  }
  return [...byStem].map(([stem, path]) => {
    const splits = splitsOf(path);
    return { tag: tags.get(stem) ?? (splits[0] as string), paths: splits };
  });
}

/**
 * The model that `wanted` stands for: a tag, a file's name or path, or for the default "latest", nothing, or a
 * subfolder with its slash. `paths` is undefined where there is no listing.
 */
export function chooseGguf(folder: string, paths: readonly string[] | undefined, wanted = ""): GgufModel {
  if (!paths) {
    if (EXTENSION.test(wanted)) return modelAt(wanted, []);
    throw notFound(
      `The host of ${folder} does not list its files, so "${wanted}" cannot be looked up. Give the file's whole name as the tag, or link to it.`,
    );
  }
  const models = ggufModelsIn(paths);
  const named = namedFiles(paths, wanted);
  if (named.length === 1) return modelAt(named[0] as string, models);

  const subfolder = wanted.endsWith("/") ? wanted : "";
  const isDefault = wanted === subfolder || /^latest$/i.test(wanted);
  const offered = models.filter(({ paths }) => paths[0]?.startsWith(subfolder));
  const found =
    isDefault && offered.length === 1 ? offered : withTag(offered, isDefault ? DEFAULT_TAG : wanted);
  if (found.length === 1) return found[0] as GgufModel;

  if (offered.length === 0) {
    const [other] = ggufFilesIn(paths);
    const hint = other ? `: ${other} is only a companion of one` : `, so there is no ${wanted} to load`;
    throw notFound(`${folder} has no GGUF model${hint}.`);
  }
  const tag = isDefault ? DEFAULT_TAG : wanted;
  const problem = found.length > 1 ? `several GGUF models that fit ${tag}` : `no GGUF model ${tag}`;
  const tags = (found.length > 1 ? found : offered).map(({ tag }) => tag);
  const list = tags.slice(0, MAX_LISTED).join(", ") + (tags.length > MAX_LISTED ? " and more" : "");
  throw notFound(`${folder} has ${problem}. Choose one of ${list}.`);
}

/**
 * The image encoder (mmproj) of the model at `modelPath`: in its folder or one above, or in a folder `mmproj` there.
 * Where different models lie together, the encoder's name must have words, and all of them be in the model's.
 */
export function chooseProjector(paths: readonly string[], modelPath: string): string | undefined {
  const modelWords = wordsOf(modelPath);
  const folderOf = (path: string) => path.replace(/(mmproj\/)?[^/]*$/i, "");
  const candidates = ggufFilesIn(paths)
    .filter((path) => /^(?!\._).*mmproj/i.test(baseName(path)) && modelPath.startsWith(folderOf(path)))
    .map((path) => {
      const words = wordsOf(path);
      const type = PROJECTOR_TYPES.indexOf(quantizationOf(stemOf(baseName(path))) ?? "F16");
      return {
        path,
        sharedWords: words.every((word) => modelWords.includes(word)) ? words.length : -1,
        depth: folderOf(path).length,
        type: type < 0 ? PROJECTOR_TYPES.length : type,
      };
    })
    .sort(
      (a, b) =>
        b.sharedWords - a.sharedWords || b.depth - a.depth || a.type - b.type || (a.path < b.path ? -1 : 1),
    );
  const [best] = candidates;
  if (!best || best.sharedWords > 0) return best?.path;
  const isAlone = ggufModelsIn(paths.filter((path) => path.startsWith(folderOf(best.path)))).every(
    ({ paths: [path = ""] }) => `${wordsOf(path)}` === `${modelWords}`,
  );
  return isAlone ? best.path : undefined;
}

/** The words of a file's name that tell which model it is of. */
function wordsOf(path: string): string[] {
  const words = stemOf(baseName(path))
    .replace(QUANTIZATION, "")
    .toLowerCase()
    .split(/[-_. ]+/);
  return words.filter((word) => !["", "mmproj", "model", "ggml"].includes(word));
}

/** The paths of a model, once all of its files are known to be there. */
export async function presentPaths(
  folder: { name: string; sizeOf(path: string): Promise<number | undefined> },
  { paths }: GgufModel,
): Promise<readonly string[]> {
  for (const path of paths) {
    if ((await folder.sizeOf(path)) !== undefined) continue;
    const role = paths.length > 1 ? `, one of the ${paths.length} files that the model is split into` : "";
    throw notFound(`${folder.name} has no ${path}${role}.`);
  }
  return paths;
}

/** A name with "imatrix" is an importance matrix, unless it has a quantisation too, as a model made with one does. */
function isCompanion(name: string): boolean {
  return COMPANION.test(name) || (/imatrix/i.test(name) && !/Q\d/.test(quantizationOf(name) ?? ""));
}

/** Leaves out folders whose names end in ".gguf". */
function ggufFilesIn(paths: readonly string[]): string[] {
  const folders = new Set(paths.map((path) => path.replace(/\/?[^/]*$/, "")));
  return paths.filter((path) => EXTENSION.test(path) && !folders.has(path));
}

/** A file that the caller names is loaded even if its name looks like a companion's. */
function modelAt(path: string, models: readonly GgufModel[]): GgufModel {
  const paths = splitsOf(path);
  return models.find((model) => model.paths[0] === paths[0]) ?? { tag: paths[0] as string, paths };
}

/** The files of this path, or else of this name, in any case. Any split that is there stands for the others. */
function namedFiles(paths: readonly string[], wanted: string): string[] {
  const first = (path: string) => path.replace(SPLIT, "-00001-of-$2");
  const files = [...new Set(ggufFilesIn(paths).map(first))];
  if (files.includes(first(wanted))) return [first(wanted)];
  const name = first(wanted).toLowerCase();
  return files.filter((path) => [path, baseName(path)].some((each) => each.toLowerCase() === name));
}

/** The model with this tag, or else those of this quantisation, or else those whose path has the tag as a whole word. */
function withTag(models: readonly GgufModel[], tag: string): GgufModel[] {
  const stem = ({ paths }: GgufModel) => stemOf(paths[0] as string);
  const tagged = models.filter((model) => model.tag === normalTag(tag));
  if (tagged.length > 0) return tagged;
  const exact = models.filter((model) => quantizationOf(stem(model)) === normalTag(tag));
  const words = (text: string) => `-${text.toLowerCase().replace(/[./]/g, "-")}-`;
  return exact.length > 0 ? exact : models.filter((model) => words(stem(model)).includes(words(tag)));
}

function splitsOf(path: string): string[] {
  const [, index, count] = SPLIT.exec(path) ?? [];
  if (!(Number(index) >= 1 && Number(index) <= Number(count))) return [path];
  const numbered = (split: number) => path.replace(SPLIT, `-${`${split}`.padStart(5, "0")}-of-${count}`);
  return Array.from({ length: Number(count) }, (_, split) => numbered(split + 1));
}

/** Of several quantisations in a name, the last counts, as in "model-bf16-q4_k_m". */
function quantizationOf(stem: string): string | undefined {
  const last = stem.match(QUANTIZATION)?.at(-1);
  return last && normalTag(last);
}

const endsWithQuantization = (stem: string) => stem.endsWith(stem.match(QUANTIZATION)?.at(-1) ?? "");
const normalTag = (tag: string) => tag.toUpperCase().replace(/^FP(?=16|32)/, "F");
const stemOf = (path: string) => path.replace(SPLIT, "").replace(EXTENSION, "");
const baseName = (path: string) => path.slice(path.lastIndexOf("/") + 1);
const notFound = (message: string) => new ShaderLMError("model-not-found", message);
