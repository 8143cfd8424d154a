/**
 * One engine's connection over a port, which several may share. Each end must learn when the other is gone, and a
 * browser's `MessagePort` does not say. So each end holds a Web Lock, which comes free when its tab or worker ends.
 * Locks do not cross origins, so the ends also ping each other. The pings keep an extension's service worker alive too.
 */
import type { Channel, LinkMessage } from "./channel.ts";

const PING_INTERVAL_MS = 5000;
/** Pings are counted, not seconds: a thread that was itself asleep must not take that for the other's silence. */
const MAX_UNANSWERED_PINGS = 6;
/** Chrome refuses an extension's message of over 64 MiB, and JSON may write a character as six bytes. */
const PART_CHARACTERS = 2 ** 23;

interface LinkOptions {
  id: string;
  role: "client" | "host";
  onMessage(message: unknown): void;
  /** Called once. `reason` is a clause about the other end, such as "it was ended". */
  onClose(reason: string): void;
}

export class Link {
  /** Resolves once the other end has answered. */
  readonly greeted: Promise<void>;
  readonly #channel: Channel;
  readonly #options: LinkOptions;
  readonly #lifetime = new AbortController();
  /** The name of this end's lock, once it is held. */
  readonly #lock: Promise<string | undefined>;
  readonly #timer = setInterval(() => this.#ping(), PING_INTERVAL_MS);
  #greet: (() => void) | undefined;
  #unansweredPings = 0;
  /** Whether something other than silence tells of the other end's death. */
  #isWatched: boolean;
  #parts: string[] = [];
  /** These keep messages in order while they turn into text, and back. */
  #sending: Promise<unknown> = Promise.resolve();
  #receiving: Promise<unknown> = Promise.resolve();

  constructor(channel: Channel, options: LinkOptions) {
    this.#channel = channel;
    this.#options = options;
    this.#isWatched = channel.reportsClose;
    this.#lock = this.#isWatched ? Promise.resolve(undefined) : this.#holdLock().catch(() => undefined);
    this.greeted = new Promise((resolve) => {
      this.#greet = resolve;
    });
  }

  /** Opens the link, unless it is open. */
  sayHello(): void {
    if (this.#greet) this.#signal("hello");
  }

  /** Rejects if the port cannot carry the message. */
  async send(data: unknown): Promise<void> {
    if (!this.#channel.needsText) return this.#channel.post({ link: this.#options.id, kind: "data", data });
    const encoding = import("./as-text.ts").then(({ toText }) => toText(data));
    const sent = Promise.allSettled([this.#sending, encoding]).then(async () => {
      const text = await encoding;
      for (let end = PART_CHARACTERS; end - PART_CHARACTERS < text.length; end += PART_CHARACTERS)
        this.#post({
          kind: "text",
          text: text.slice(end - PART_CHARACTERS, end),
          isLast: end >= text.length,
        });
    });
    this.#sending = sent;
    return sent;
  }

  receive(message: LinkMessage): void {
    this.#unansweredPings = 0;
    if (message.kind === "data") this.#options.onMessage(message.data);
    else if (message.kind === "text") this.#receiveText(message.text, message.isLast);
    else if (message.kind === "close") this.close(message.reason);
    else {
      if (message.kind !== "pong") this.#signal("pong");
      if (this.#greet && message.lock) this.#watchLock(message.lock).catch(() => {});
      this.#greet?.();
      this.#greet = undefined;
    }
  }

  close(reason: string): void {
    if (this.#lifetime.signal.aborted) return;
    this.#lifetime.abort();
    clearInterval(this.#timer);
    this.#post({ kind: "close", reason: "it closed the connection" });
    this.#options.onClose(reason);
  }

  #ping(): void {
    // A host keeps the engine of a tab that is only frozen, or stands at a breakpoint.
    const isPatient = this.#options.role === "host" && this.#isWatched;
    if (isPatient || ++this.#unansweredPings <= MAX_UNANSWERED_PINGS)
      this.#signal(this.#greet ? "hello" : "ping");
    else this.close(`it has not answered for ${(MAX_UNANSWERED_PINGS * PING_INTERVAL_MS) / 1000} seconds`);
  }

  async #signal(kind: "hello" | "ping" | "pong"): Promise<void> {
    const lock = await this.#lock;
    if (!this.#lifetime.signal.aborted) this.#post({ kind, lock });
  }

  #post(message: LinkMessage): void {
    try {
      this.#channel.post({ ...message, link: this.#options.id });
    } catch {
      this.close("its port is disconnected");
    }
  }

  #receiveText(part: string, isLast: boolean): void {
    this.#parts.push(part);
    if (!isLast) return;
    const text = this.#parts.splice(0).join("");
    this.#receiving = this.#receiving
      .then(async () => {
        const message = (await import("./as-text.ts")).fromText(text);
        if (!this.#lifetime.signal.aborted) this.#options.onMessage(message);
      })
      .catch((error) => this.close(`a message from it could not be read (${error})`));
  }

  /** Rejects where there are no locks, as in a sandboxed frame. */
  #holdLock(): Promise<string> {
    const name = `shaderlm-${this.#options.role}-${this.#options.id}`;
    const { signal } = this.#lifetime;
    const released = new Promise((resolve) => signal.addEventListener("abort", resolve));
    return new Promise((resolve, reject) => {
      const hold = () => {
        resolve(name);
        return released;
      };
      navigator.locks.request(name, hold).catch(reject);
    });
  }

  async #watchLock(name: string): Promise<void> {
    const { held = [] } = await navigator.locks.query();
    // A lock that is not held here belongs to another origin.
    if (!held.some((lock) => lock.name === name)) return;
    this.#isWatched = true;
    await navigator.locks.request(name, { signal: this.#lifetime.signal }, () => this.close("it was ended"));
  }
}
