/** One interface over the two kinds of port, and the envelopes that set our messages apart from a user's own. */
import { version } from "../../package.json";
import { check, rule } from "../fields.ts";
import type { EnginePort, ExtensionPort, WebPort } from "../protocol/port-types.ts";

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

export interface Channel {
  /** Whether a message needs turning into text. */
  readonly needsText: boolean;
  /** Whether the port tells when its other end is gone. A browser's `MessagePort` does not. */
  readonly reportsClose: boolean;
  /** Throws if the message cannot be cloned, or an extension's port is disconnected. */
  post(envelope: Envelope): void;
  /** Returns a function that stops listening. */
  listen(onEnvelope: (envelope: Envelope, senderVersion: string) => void, onClose: () => void): () => void;
}

export const VERSION: string = version;

const isExtensionPort = (port: EnginePort): port is ExtensionPort => "onDisconnect" in port;

// A window has these methods too, but any site may post to it.
const aPort = rule<EnginePort>("a MessagePort, a Worker or an extension's runtime.Port", (value) => {
  const port = Object(value);
  return port.window !== port && port.postMessage && (port.addEventListener || port.onDisconnect);
});

/** Node cannot clone a Blob that is backed by a file, and Node 20 crashes when another thread reads a slice of one. */
export function channelOf(given: unknown, { isNode = false } = {}): Channel {
  const port = check(given, aPort, "The port", "invalid-option");
  const isPlain = isNode || isExtensionPort(port);
  return {
    needsText: isPlain,
    reportsClose: isPlain,
    post: (envelope) => port.postMessage({ ...envelope, shaderlm: VERSION }),
    listen(onEnvelope, onClose) {
      const receive = (message: unknown) => {
        const { shaderlm } = Object(message);
        if (typeof shaderlm === "string") onEnvelope(message as Envelope, shaderlm);
      };
      return isExtensionPort(port)
        ? listenToExtension(port, receive, onClose)
        : listenToWeb(port, receive, onClose);
    },
  };
}

function listenToExtension(port: ExtensionPort, receive: (message: unknown) => void, onClose: () => void) {
  port.onMessage.addListener(receive);
  port.onDisconnect.addListener(onClose);
  return () => {
    port.onMessage.removeListener(receive);
    port.onDisconnect.removeListener(onClose);
  };
}

function listenToWeb(port: WebPort, receive: (message: unknown) => void, onClose: () => void) {
  const listeners = Object.entries({
    message: (event: unknown) => receive((event as MessageEvent).data),
    messageerror: onClose,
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
