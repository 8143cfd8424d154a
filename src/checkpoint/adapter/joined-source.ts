/** One source over a base and an adapter that lie apart. Each keeps its own download, cache entry and checks. */
import type { FileRange } from "../../sources/ranges.ts";
import type { Download, PlannedReader, Source } from "../../sources/source.ts";
import { ADAPTER_PREFIX } from "./changes.ts";

const adapterFaults = new WeakSet<object>();

/** Whether an error came from the adapter's download or its check, and not from the base's. */
export const isAdapterFault = (error: unknown): boolean => adapterFaults.has(Object(error));

/** Awaits `work`, and marks its error if it is the adapter's. */
async function blaming<Result>(side: number, work: Result): Promise<Awaited<Result>> {
  try {
    return await work;
  } catch (error) {
    if (side === 1) adapterFaults.add(Object(error));
    throw error;
  }
}

interface Joining {
  /** Whether the folders of sentence-transformers' modules are the adapter's. */
  hasModules: boolean;
  /** Reads the base's files that the adapter hides, so that the base's cache entry is complete by itself. */
  openRest(part: "text" | "encoder"): Promise<unknown>;
}

/** Paths that begin with ADAPTER_PREFIX go to the adapter, which is side 1. The base is side 0. */
export function joinSources(base: Source, adapter: Source, { hasModules, openRest }: Joining): Source {
  const sources = [base, adapter] as const;
  const sideOf = (path: string): 0 | 1 =>
    path.startsWith(ADAPTER_PREFIX) || (hasModules && /^\d+_\w+\//.test(path)) ? 1 : 0;
  const unprefixed = (path: string) => path.replace(ADAPTER_PREFIX, "");
  const own = (range: FileRange) => ({ ...range, file: unprefixed(range.file) });
  const rangesOf = (side: number, ranges: readonly FileRange[]) =>
    ranges.filter(({ file }) => sideOf(file) === side).map(own);
  const sum = (counts: readonly (number | undefined)[]) => counts.reduce<number>((a, b) => a + (b ?? 0), 0);
  const downloads = sources.flatMap(({ download }) => download ?? []);

  async function plan(ranges: readonly FileRange[]): Promise<PlannedReader> {
    const planOf = async (side: 0 | 1): Promise<PlannedReader> =>
      (await sources[side].download?.plan(rangesOf(side, ranges))) ?? sources[side];
    const readers = await Promise.all([planOf(0), planOf(1)]);
    const arrival = (wanted: readonly FileRange[]) =>
      Promise.all(readers.map((reader, side) => blaming(side, reader.arrival?.(rangesOf(side, wanted)))));
    return {
      readRange: (path, ...rest) =>
        blaming(sideOf(path), readers[sideOf(path)].readRange(unprefixed(path), ...rest)),
      // Its absence tells the upload that the base is not fetched ahead.
      arrival: readers[0].arrival && arrival,
      async verify() {
        for (const [side, reader] of readers.entries()) await blaming(side, reader.verify?.());
      },
    };
  }

  let part: "text" | "encoder" = "text";
  const download: Download = {
    get traffic() {
      const all = downloads.map(({ traffic }) => traffic);
      const status = all.find((traffic) => traffic.status !== "loading")?.status ?? "loading";
      return { receivedBytes: sum(all.map(({ receivedBytes }) => receivedBytes)), status };
    },
    get cachedBytes() {
      return sum(downloads.map(({ cachedBytes }) => cachedBytes));
    },
    assumeCopy: (copy, original) => base.download?.assumeCopy(copy, original),
    plan,
    keepSmallFiles() {
      for (const each of downloads) each.keepSmallFiles?.();
    },
    async finish() {
      if (base.download?.finish) await openRest(part);
      for (const [side, source] of sources.entries()) await blaming(side, source.download?.finish?.());
    },
    async resume() {
      part = "encoder";
      for (const each of downloads) await each.resume?.();
    },
  };

  return {
    name: base.name,
    readFile: (path) => sources[sideOf(path)].readFile(unprefixed(path)),
    sizeOf: (path) => sources[sideOf(path)].sizeOf(unprefixed(path)),
    readRange: (path, ...rest) => sources[sideOf(path)].readRange(unprefixed(path), ...rest),
    ignoresRange: () => base.ignoresRange?.() ?? false,
    placeOf: async (range) => (await sources[sideOf(range.file)].placeOf?.(own(range))) ?? "cache",
    cachedBytesOf: async (ranges) =>
      sum(await Promise.all(sources.map((source, side) => source.cachedBytesOf?.(rangesOf(side, ranges))))),
    download: downloads.length > 0 ? download : undefined,
    close() {
      for (const source of sources) source.close?.();
    },
  };
}
