/**
 * Turns pushed chunks into an async iterable. The producer never waits for the reader: a slow page does
 * not slow the GPU, and a stream that nobody reads runs to its end and frees its place.
 */
export function chunkStream<Chunk extends object>(
  { signal, lifetime }: { signal: AbortSignal; lifetime: AbortSignal },
  produce: (push: (chunk: Chunk) => void, signal: AbortSignal) => Promise<void>,
): AsyncIterableIterator<Chunk> {
  const readerLeft = new AbortController();
  const unread: Chunk[] = [];
  let wake = () => {};
  let producing = true;

  const push = (chunk: Chunk) => {
    unread.push(chunk);
    wake();
  };
  const finish = () => {
    producing = false;
    wake();
  };
  const production = produce(push, AbortSignal.any([signal, readerLeft.signal]));
  production.then(finish, finish);

  async function* read(): AsyncGenerator<Chunk, void> {
    while (!readerLeft.signal.aborted) {
      // As with fetch, an abort or a disposal also drops what has arrived but was not read.
      signal.throwIfAborted();
      lifetime.throwIfAborted();
      const chunk = unread.shift();
      if (chunk) yield chunk;
      else if (!producing) return await production;
      else {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
      }
    }
  }

  // A generator's own `return` would not stop a stream that is not yet being read, or is waiting.
  const reader = read();
  return {
    next: () => reader.next(),
    return: () => {
      readerLeft.abort();
      return reader.return();
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}
