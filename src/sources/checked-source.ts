/**
 * Checks a download with no cache against the Hub's SHA-256, as it streams. A hash needs a file's bytes in order, so it
 * takes the planned reads that go forward, and fetches the gaps between them. Out-of-order reads, such as the header's,
 * are kept in memory and compared with the hashed bytes at the same place.
 */
import { GGUF_FILE } from "./gguf-choice.ts";
import { type FileRange, lengthOf, type Range } from "./ranges.ts";
import { bytesWorthACheck, type RemoteFile, wrongHash } from "./remote-file.ts";
import { type CreateSha256, hexadecimal, type StreamingHash } from "./sha256.ts";
import { type Bytes, haveSameBytes, type PlannedReader, type Source } from "./source.ts";
import type { Remote } from "./web-folder.ts";

const GAP_READ_BYTES = 4 * 2 ** 20;
const MAX_KEPT_BYTES = 16 * 2 ** 20;

interface Excerpt extends Range {
  readonly bytes: Bytes;
}

export function checkedSource(remote: Remote, createSha256: CreateSha256): Source {
  const withCopies = new Set<string>();
  let checks: Map<string, OrderedHash> | undefined;
  let outOfOrder: (Excerpt & FileRange)[] = [];

  async function readOutOfOrder(file: string, start: number, end: number, into?: Bytes): Promise<Bytes> {
    const bytes = await remote.readRange(file, start, end, into);
    if (!checks || checks.has(file)) outOfOrder.push({ file, start, end, bytes: bytes.slice() });
    return bytes;
  }

  async function plan(ranges: readonly FileRange[]): Promise<PlannedReader> {
    const planned = new Map<string, OrderedHash>();
    // The first split of a GGUF model may hold no tensor, but the config and the tokenizer.
    const headers = outOfOrder.filter(({ file }) => GGUF_FILE.test(file));
    for (const path of new Set([...ranges, ...headers].map(({ file }) => file))) {
      const file = remote.files?.get(path);
      if (!file?.sha256) continue;
      const { forward, backward } = byDirection(ranges.filter((range) => range.file === path));
      const isInOrder =
        file.size - lengthOf(forward) <= bytesWorthACheck(path, file) && lengthOf(backward) <= MAX_KEPT_BYTES;
      // A host that ignores Range would send the whole file again for each gap.
      if (!isInOrder || withCopies.has(path) || remote.ignoresRange()) {
        remote.warnUnchecked(path, "without the cache only a file that is read whole and in order is hashed");
        continue;
      }
      const kept = [...backward, ...outOfOrder.filter((read) => read.file === path)];
      const readGap = (start: number, end: number) => remote.readRange(path, start, end);
      planned.set(path, new OrderedHash({ file, hash: await createSha256(), kept, readGap }));
    }
    checks = planned;
    return {
      readRange(path, start, end, into) {
        const check = planned.get(path);
        if (!check || start < check.end) return readOutOfOrder(path, start, end, into);
        return check.add(start, end, remote.readRange(path, start, end, into));
      },
      verify,
    };
  }

  async function verify(): Promise<void> {
    // The state is cleared first, so that a reload starts afresh even if this check fails.
    const [hashes, excerpts] = [[...(checks ?? [])], outOfOrder];
    checks?.clear();
    outOfOrder = [];
    for (const [path, hash] of hashes) {
      if (!(await hash.passes(excerpts.filter(({ file }) => file === path))))
        throw wrongHash(remote.name, path);
    }
  }

  /** The image encoder may read the header of another file, so all reads are kept again until its plan. */
  async function resume(): Promise<void> {
    checks = undefined;
    outOfOrder = [];
  }

  const assumeCopy = ({ file }: FileRange) => void withCopies.add(file);
  return {
    ...remote,
    readRange: readOutOfOrder,
    download: { traffic: remote.connection, cachedBytes: 0, assumeCopy, plan, resume },
  };
}

function byDirection(ranges: readonly Range[]): { forward: Range[]; backward: Range[] } {
  const [forward, backward]: [Range[], Range[]] = [[], []];
  for (const range of ranges) (range.start >= (forward.at(-1)?.end ?? 0) ? forward : backward).push(range);
  return { forward, backward };
}

interface HashOptions {
  readonly file: RemoteFile;
  readonly hash: StreamingHash;
  /** The hashed bytes of these ranges are kept, to be compared with the out-of-order reads. */
  readonly kept: readonly Range[];
  readGap(start: number, end: number): Promise<Bytes>;
}

class OrderedHash {
  /** The end of the last range that was added. */
  end = 0;
  readonly #options: HashOptions;
  readonly #excerpts: Excerpt[];
  #work: Promise<unknown> = Promise.resolve();

  constructor(options: HashOptions) {
    this.#options = options;
    this.#excerpts = options.kept.map(({ start, end }) => ({
      start,
      end,
      bytes: new Uint8Array(end - start),
    }));
  }

  /** Gives the bytes of `reading` once they are hashed, so that the caller may then reuse their buffer. */
  add(start: number, end: number, reading: Promise<Bytes>): Promise<Bytes> {
    const gapStart = this.end;
    this.end = end;
    const turn = this.#work.then(async () => {
      for (let from = gapStart; from < start; from += GAP_READ_BYTES) {
        this.#update(from, await this.#options.readGap(from, Math.min(start, from + GAP_READ_BYTES)));
      }
    });
    const hashed = Promise.all([reading, turn]).then(([bytes]) => this.#update(start, bytes));
    this.#work = hashed;
    return hashed;
  }

  async passes(outOfOrder: readonly Excerpt[]): Promise<boolean> {
    const { file, hash } = this.#options;
    await this.add(file.size, file.size, Promise.resolve(new Uint8Array()));
    const agrees = (read: Excerpt) =>
      this.#excerpts.some(({ start, bytes }) => start === read.start && haveSameBytes(bytes, read.bytes));
    return hexadecimal(hash.digest()) === file.sha256 && outOfOrder.every(agrees);
  }

  #update(position: number, bytes: Bytes): Bytes {
    this.#options.hash.update(bytes);
    for (const { start, end, bytes: kept } of this.#excerpts) {
      const from = Math.max(start, position);
      if (from < end && from < position + bytes.length)
        kept.set(bytes.subarray(from - position, end - position), from - start);
    }
    return bytes;
  }
}
