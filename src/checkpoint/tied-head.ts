/**
 * A checkpoint may hold an output head although its config ties the head to the embedding. As in transformers, a head
 * that differs is used, as merged fine-tunes need, and a copy is not. A copy is not downloaded either: samples
 * decide, and the Hub's hash of the file then confirms them.
 */
import type { LoadWarning } from "../error.ts";
import type { FileRange, Range } from "../sources/ranges.ts";
import { type Bytes, haveSameBytes, type Source } from "../sources/source.ts";
import { EMBEDDING_PREFIX, HEAD_PREFIX } from "./table-names.ts";
import type { Checkpoint, StoredTensor } from "./types.ts";

const SAMPLE_BYTES = 2 ** 17;
/** Fine-tunes often train only the tokens that they added, which come before some hundred rows of padding. */
const LAST_ROWS = 512;
const READ_BYTES = 4 * 2 ** 20;

interface Pair {
  copy: StoredTensor;
  original: StoredTensor;
}

/** The checkpoint without its head, if that is a copy of the embedding. A quantised table is several tensors. */
export async function withoutCopiedHead(
  checkpoint: Checkpoint,
  { source, onWarning }: { source: Source; onWarning?(warning: LoadWarning): void },
): Promise<Checkpoint> {
  const tensorsOf = (table: RegExp) =>
    new Map(
      [...checkpoint].flatMap(([name, tensor]) =>
        table.test(name) && !name.endsWith(".bias") ? [[name.replace(table, ""), tensor] as const] : [],
      ),
    );
  const [head, embedding] = [tensorsOf(HEAD_PREFIX), tensorsOf(EMBEDDING_PREFIX)];
  const pairs = [...head].flatMap(([suffix, copy]) => {
    const original = embedding.get(suffix);
    return original && formOf(original) === formOf(copy) ? { copy, original } : [];
  });
  // From a host that ignores Range, each sample would cost a download of the file.
  if (pairs.length !== head.size || pairs.length !== embedding.size || source.ignoresRange?.())
    return checkpoint;

  const unread: Pair[] = [];
  for (const pair of pairs) {
    const samples = samplesOf(pair.copy);
    const places = await Promise.all(samples.map((sample) => source.placeOf?.(within(pair.copy, sample))));
    if (places.includes("unreachable")) {
      const message = `The cached copy of ${source.name} lacks its lm_head, so the embedding stands in, as its config says. Load it with the network to see whether they differ.`;
      onWarning?.({ code: "unused-head", message });
      break;
    }
    const results = await Promise.all(samples.map((sample) => areEqualIn(source, pair, sample)));
    if (results.includes(false)) return checkpoint;
    if (((await source.placeOf?.(pair.copy)) ?? "cache") !== "cache") unread.push(pair);
    else if (!(await areEqualIn(source, pair, { start: 0, end: pair.copy.end - pair.copy.start })))
      return checkpoint;
  }
  for (const { copy, original } of unread) source.download?.assumeCopy(copy, original);
  return new Map([...checkpoint].filter(([name]) => !HEAD_PREFIX.test(name)));
}

const formOf = ({ dtype, shape }: StoredTensor) => `${dtype} ${shape}`;

/** The beginning, two places between, and the last rows, counted from the tensor's start. */
function samplesOf({ shape: [rows = 1], start, end }: StoredTensor): Range[] {
  const bytes = end - start;
  const length = Math.min(SAMPLE_BYTES, Math.ceil(bytes / 64));
  const starts = [0, 1, 2].map((third) => Math.floor((third * bytes) / 3));
  const lastStart = Math.floor(bytes * (1 - Math.min(LAST_ROWS / rows, 1 / 8)));
  return [
    ...starts.map((first) => ({ start: first, end: first + length })),
    { start: lastStart, end: bytes },
  ];
}

function within({ file, start: offset }: StoredTensor, { start, end }: Range): FileRange {
  return { file, start: offset + start, end: offset + end };
}

async function areEqualIn(source: Source, { copy, original }: Pair, range: Range): Promise<boolean> {
  const buffers = [copy, original].map((tensor) => ({
    tensor,
    into: new Uint8Array(Math.min(READ_BYTES, range.end - range.start)),
  }));
  for (let first = range.start; first < range.end; first += READ_BYTES) {
    const reads = buffers.map(({ tensor, into }) => {
      const { file, start, end } = within(tensor, {
        start: first,
        end: Math.min(range.end, first + READ_BYTES),
      });
      return source.readRange(file, start, end, into);
    });
    if (!haveSameBytes(...((await Promise.all(reads)) as [Bytes, Bytes]))) return false;
  }
  return true;
}
