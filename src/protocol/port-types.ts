/** The ports that an engine can run behind, described so that these declarations need no DOM or extension types. */
export type EnginePort = WebPort | ExtensionPort | NodeWorker;

/** A `MessagePort`, a `Worker`, or a worker's `self`. */
export interface WebPort {
  postMessage(message: unknown): void;
  addEventListener(type: string, listener: (event: unknown) => void): void;
  removeEventListener(type: string, listener: (event: unknown) => void): void;
  start?(): void;
}

/** What an extension's `runtime.connect` and `runtime.onConnect` give. */
export interface ExtensionPort {
  postMessage(message: unknown): void;
  onMessage: ExtensionEvent;
  onDisconnect: ExtensionEvent;
}

/** A `Worker` of `node:worker_threads`, whose other end is `parentPort`. */
export interface NodeWorker {
  readonly threadId: number;
  postMessage(message: unknown): void;
  on(type: string, listener: (value: unknown) => void): unknown;
  off(type: string, listener: (value: unknown) => void): unknown;
}

interface ExtensionEvent {
  addListener(listener: (value: unknown) => void): void;
  removeListener(listener: (value: unknown) => void): void;
}
