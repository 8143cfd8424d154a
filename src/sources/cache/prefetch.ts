/**
 * Downloads what a load will read into the cache, in file order and in long ranges, since the Hub counts requests.
 * The load reads each part back as it arrives, so the order of its own reads costs neither requests nor memory.
 */
import { Queue } from "../queue.ts";
import { merged, type Range } from "../ranges.ts";
import type { Bytes } from "../source.ts";
import type { Remote } from "../web-folder.ts";
import { type CachedFile, PIECE_BYTES } from "./cached-file.ts";

/** 300 requests for 20 GB, where the Hub allows 3,000 in five minutes, and enough of them to fill a fast line. */
const SPAN_BYTES = 64 * 2 ** 20;
/** Each stream holds one piece in memory. */
const STREAMS = 4;

/** The pieces that one request fetches. They follow each other with no gaps. */
export type Span = Range[];

/** Cuts what a file lacks of `wanted` into pieces that end where those ranges do, so that reads take whole pieces. */
export function spansOf(wanted: readonly Range[], file: Pick<CachedFile, "split">): Span[] {
  const cuts = [...new Set(wanted.flatMap(({ start, end }) => [start, end]))].sort((a, b) => b - a);
  const spans: Span[] = [];
  for (const run of merged(wanted)) {
    for (let start = run.start; start < run.end; ) {
      while ((cuts.at(-1) as number) <= start) cuts.pop();
      const end = cuts.at(-1) as number;
      for (const { piece, ...gap } of file.split({ start, end })) {
        if (piece) continue;
        const span = spans.at(-1);
        if (span?.at(-1)?.end === gap.start && gap.end - (span[0] as Range).start <= SPAN_BYTES)
          span.push(gap);
        else spans.push([gap]);
      }
      start = end;
    }
  }
  return spans;
}

export class Prefetcher {
  readonly #remote: Remote;
  readonly #queue: Queue;
  #isStoring = true;

  constructor(remote: Remote) {
    this.#remote = remote;
    // A host that ignores Range has only one stream.
    this.#queue = new Queue(remote.ignoresRange() ? 1 : STREAMS);
  }

  /** Resolves when the span is stored, or the store has failed. The load then downloads the gaps as it reads them. */
  fetch(path: string, file: CachedFile, span: Span): Promise<unknown> {
    const arrivals = new Map<Range, () => void>();
    const onPart = async (piece: Range, bytes: Bytes) => {
      if (!(await file.store(piece, bytes))) this.#isStoring = false;
      arrivals.get(piece)?.();
      return this.#isStoring;
    };
    const streaming = this.#queue.run(async () => {
      // Yields once, so that `arrivals` is filled below before the request starts.
      await undefined;
      if (!this.#isStoring) return;
      await this.#remote.stream(path, [...arrivals.keys()], { buffer: new Uint8Array(PIECE_BYTES), onPart });
    });
    // The load fails with this span, so those in the queue are dropped.
    streaming.catch(() => (this.#isStoring = false));
    const pieces = span.map((range) =>
      file.expect(range, (piece) =>
        Promise.race([streaming, new Promise<void>((done) => arrivals.set(piece, done))]),
      ),
    );
    return Promise.all(pieces.map(({ arriving }) => arriving));
  }
}
