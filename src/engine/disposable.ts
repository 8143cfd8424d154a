/** `dispose`, also under the key that `await using` calls. */
export function disposable(dispose: () => Promise<void>): { dispose(): Promise<void> } & AsyncDisposable {
  // In a browser without `await using`, compilers look for the registered symbol.
  const key: typeof Symbol.asyncDispose = Symbol.asyncDispose ?? Symbol.for("Symbol.asyncDispose");
  return { dispose, [key]: dispose };
}
