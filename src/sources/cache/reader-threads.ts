/**
 * Reading the cache's pieces and computing their checksums is most of a cached load's work, so the engine's
 * worker hands it to a few more. They run the worker's own script under another name, so a bundler needs to know nothing
 * of them. Until one has started, and if none does, the caller's thread reads for itself.
 */
import { Queue } from "../queue.ts";
import type { Bytes } from "../source.ts";
import { PIECE_BYTES } from "./cached-file.ts";
import { readWithChecksum, type Store } from "./store.ts";

export const READER_NAME = "shaderlm-reader";

/** More threads would only wait for the upload to the GPU. */
const MAX_THREADS = 3;
/** While a thread works on one piece, the browser opens the file of the next. */
const READS_PER_THREAD = 2;
const IDLE_MS = 5000;

/** `buffer` moves to the thread with a job, and back with its answer. */
interface Job {
  id: number;
  folder: string;
  name: string;
  length: number;
  buffer: ArrayBuffer;
}
type Answer = Pick<Job, "id" | "buffer"> & { checksum?: string };

/** The entry point of a reader thread. Its first message says that it has started. */
export async function serveReads(openStore: () => Promise<Store>): Promise<void> {
  const store = await openStore();
  self.onmessage = async ({ data: { id, folder, name, length, buffer } }: MessageEvent<Job>) => {
    const checksum = await readWithChecksum(store, folder, name, new Uint8Array(buffer, 0, length));
    postMessage({ id, buffer, checksum }, { transfer: [buffer] });
  };
  postMessage(null);
}

/** The same store, whose pieces are read by threads. A load's first small file starts them, and they end when idle. */
export function withReaderThreads(store: Store): Store {
  let pool: ReaderPool | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;
  let running = 0;
  function stop(): void {
    pool?.stop();
    pool = undefined;
  }
  return {
    ...store,
    async readWithChecksum(folder, name, into) {
      if (into.length > PIECE_BYTES) return readWithChecksum(store, folder, name, into);
      clearTimeout(timer);
      running++;
      pool ??= new ReaderPool();
      // What a thread could not read gets a second try here, so a thread's failure is never taken for damage.
      const checksum =
        (await pool.read(folder, name, into)) ?? (await readWithChecksum(store, folder, name, into));
      if (--running === 0) timer = setTimeout(stop, IDLE_MS);
      return checksum;
    },
  };
}

/** Room for one job on a thread. */
interface Slot {
  readonly id: number;
  readonly worker: Worker;
  buffer: ArrayBuffer;
  settle?(answer?: Answer): void;
}

class ReaderPool {
  readonly #workers: Worker[] = [];
  readonly #free: Slot[] = [];
  readonly #queue: Queue;

  constructor() {
    const count = Math.min(MAX_THREADS, Math.ceil(navigator.hardwareConcurrency / 2));
    this.#queue = new Queue(count * READS_PER_THREAD);
    try {
      while (this.#workers.length < count) this.#workers.push(this.#start());
    } catch {
      // Some browsers let no worker start another.
    }
  }

  /** The file's checksum, or undefined if no thread has read it. */
  read(folder: string, name: string, into: Bytes): Promise<string | undefined> {
    return this.#queue.run(async () => {
      const slot = this.#free.shift();
      if (!slot) return undefined;
      const { id, worker, buffer } = slot;
      const answer = await new Promise<Answer | undefined>((resolve) => {
        slot.settle = resolve;
        worker.postMessage({ id, folder, name, length: into.length, buffer } satisfies Job, [buffer]);
      });
      if (!answer) return undefined;
      into.set(new Uint8Array(answer.buffer, 0, into.length));
      slot.buffer = answer.buffer;
      this.#free.push(slot);
      return answer.checksum;
    });
  }

  stop(): void {
    for (const worker of this.#workers) worker.terminate();
  }

  #start(): Worker {
    const worker = new Worker(location.href, { name: READER_NAME, type: ownScriptType() });
    const slots: Slot[] = [];
    worker.onmessage = ({ data }: MessageEvent<Answer | null>) => {
      if (data) return slots[data.id]?.settle?.(data);
      while (slots.length < READS_PER_THREAD)
        slots.push({ id: slots.length, worker, buffer: new ArrayBuffer(PIECE_BYTES) });
      this.#free.push(...slots);
    };
    worker.onerror = (event) => {
      // Left alone, the error would reach the page as one of the engine's worker.
      event.preventDefault();
      for (const slot of slots) slot.settle?.();
    };
    return worker;
  }
}

/** webpack makes a classic script of a worker. Only a classic worker may call `importScripts`. */
function ownScriptType(): WorkerType {
  try {
    Reflect.get(globalThis, "importScripts")();
    return "classic";
  } catch {
    return "module";
  }
}
