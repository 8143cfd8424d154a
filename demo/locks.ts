/** Web Locks as signs of life: other tabs can see a lock, and the browser frees it when its tab closes or crashes. */

/** Holds a lock until the returned function is called, which resolves once the lock is free. */
export function holdLock(name: string, mode: LockMode): () => Promise<void> {
  let release = () => {};
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  // A browser that blocks storage refuses locks too. Its tabs share no data, so they need none.
  const freed = navigator.locks.request(name, { mode }, () => released).catch(() => {});
  return () => {
    release();
    return freed;
  };
}
