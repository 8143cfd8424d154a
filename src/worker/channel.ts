/** One interface over the kinds of port, and the envelopes that set our messages apart from a user's own. */
import { version } from "../../package.json";
import { check, rule } from "../fields.ts";
import type { EnginePort, ExtensionPort, NodeWorker, WebPort } from "../protocol/port-types.ts";

export type Envelope =
  /** A host has begun to listen. What was sent to it before may be lost. */
  { kind: "ready" } | ({ link: string } & LinkMessage);

export type LinkMessage =
  /** "hello" opens a link, and "pong" answers it as it does a "ping". `lock` is a Web Lock that the sender holds. */
  | { kind: "hello" | "ping" | "pong"; lock?: string }
  | { kind: "close"; reason: string }
  | { kind: "data"; data: unknown }
  /** A part of a message that was turned into text. */
  | { kind: "text"; text: string; isLast: boolean };

interface Listeners {
  onEnvelope(envelope: Envelope, senderVersion: string): void;
  /** A message could not be read, and nothing says whose it was. The port still works. */
  onLoss(): void;
  onClose(): void;
}

type PortListeners = Omit<Listeners, "onEnvelope"> & { onMessage(message: unknown): void };

export interface Channel {
  readonly port: EnginePort;
  /** Whether a message needs turning into text. */
  readonly needsText: boolean;
  /** Whether the port tells when its other end is gone. A browser's `MessagePort` does not. */
  readonly reportsClose: boolean;
  /** Throws if the message cannot be cloned, or an extension's port is disconnected. */
  post(envelope: Envelope): void;
  /** Returns a function that stops listening. */
  listen(listeners: Listeners): () => void;
}

export const VERSION: string = version;

const isExtensionPort = (port: EnginePort): port is ExtensionPort => "onDisconnect" in port;
const isNodeWorker = (port: EnginePort): port is NodeWorker => "threadId" in port;

// A window has these methods too, but any site may post to it.
const aPort = rule<EnginePort>("a MessagePort, a Worker or an extension's runtime.Port", (value) => {
  const port = Object(value);
  if (port.window === port) return false;
  return port.postMessage && (port.addEventListener || isExtensionPort(port) || isNodeWorker(port));
});

/** Node cannot clone a Blob that is backed by a file, and Node 20 crashes when another thread reads a slice of one. */
export function channelOf(given: unknown, { isNode = false } = {}): Channel {
  const port = check(given, aPort, "The port", "invalid-option");
  const isPlain = isNode || isExtensionPort(port);
  return {
    port,
    needsText: isPlain,
    reportsClose: isPlain,
    post: (envelope) => port.postMessage({ ...envelope, shaderlm: VERSION }),
    listen({ onEnvelope, ...others }) {
      const onMessage = (message: unknown) => {
        const { shaderlm } = Object(message);
        if (typeof shaderlm === "string") onEnvelope(message as Envelope, shaderlm);
      };
      const listeners = { onMessage, ...others };
      if (isExtensionPort(port)) return listenToExtension(port, listeners);
      return isNodeWorker(port) ? listenToNodeWorker(port, listeners) : listenToWeb(port, listeners);
    },
  };
}

function listenToExtension(port: ExtensionPort, { onMessage, onClose }: PortListeners) {
  port.onMessage.addListener(onMessage);
  port.onDisconnect.addListener(onClose);
  return () => {
    port.onMessage.removeListener(onMessage);
    port.onDisconnect.removeListener(onClose);
  };
}

function listenToNodeWorker(worker: NodeWorker, { onMessage, onLoss, onClose }: PortListeners) {
  const listeners = Object.entries({ message: onMessage, messageerror: onLoss, exit: onClose });
  for (const [type, listener] of listeners) worker.on(type, listener);
  return () => {
    for (const [type, listener] of listeners) worker.off(type, listener);
  };
}

function listenToWeb(port: WebPort, { onMessage, onLoss, onClose }: PortListeners) {
  const listeners = Object.entries({
    message: (event: unknown) => onMessage((event as MessageEvent).data),
    messageerror: onLoss,
    close: onClose,
    // A worker's script did not load. An error that it merely throws has a message.
    error: (event: unknown) => "message" in (event as Event) || onClose(),
  });
  for (const [type, listener] of listeners) port.addEventListener(type, listener);
  port.start?.();
  return () => {
    for (const [type, listener] of listeners) port.removeEventListener(type, listener);
  };
}
