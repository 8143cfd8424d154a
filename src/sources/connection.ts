/** Retries requests to one host with exponential backoff, aborts stalled ones, and honours rate limits. */
import { type LoadWarning, ShaderLMError } from "../error.ts";

export interface RetryPolicy {
  /** A request that receives nothing for this long is aborted, and counts as failed. */
  stallMs: number;
  /** A request is given up after this long in pauses and stalls, with no weights arriving meanwhile. */
  giveUpMs: number;
  /** The longest wait for a rate limit, in all. */
  rateLimitMs: number;
}

export interface ConnectionOptions {
  signal?: AbortSignal;
  onWarning?(warning: LoadWarning): void;
}

/** One attempt at a request. */
export interface Attempt {
  /** Aborts on a stall and when the attempt ends, so no response needs closing. */
  readonly signal: AbortSignal;
  /** Throws on HTTP 408, 429 and 5xx, which are retried, and returns every other response. */
  fetch(url: URL, init: RequestInit): Promise<Response>;
  /** Restarts the stall timer. */
  alive(): void;
  /** Reports progress that a retry will not repeat, which resets the time until giving up. */
  advance(): void;
}

export const RETRY_POLICIES = {
  /** Long enough to outlast a change of network. The Hub's rate limits last five minutes. */
  downloading: { stallMs: 15_000, giveUpMs: 30_000, rateLimitMs: 600_000 },
  /** Until a host has answered once, a mistyped address is likelier than a passing fault. */
  opening: { stallMs: 15_000, giveUpMs: 2000, rateLimitMs: 600_000 },
  /** The model is cached, and the only question is whether there is a newer one. */
  revalidating: { stallMs: 3000, giveUpMs: 0, rateLimitMs: 0 },
} satisfies Record<string, RetryPolicy>;

const FIRST_PAUSE_MS = 150;
const LONGEST_PAUSE_MS = 8000;
const NOTICEABLE_WAIT_MS = 5000;

export class Connection {
  readonly #host: string;
  readonly #options: ConnectionOptions;
  #advances = 0;
  /** A rate limit holds for every request, not only for the one that was refused. */
  #quietUntil = 0;

  constructor(host: string, options: ConnectionOptions) {
    this.#host = host;
    this.#options = options;
  }

  /** A ShaderLMError from `work` is final, and any other is retried. `subject` is for messages. */
  async run<Result>(subject: string, policy: RetryPolicy, work: (attempt: Attempt) => Promise<Result>) {
    const { signal } = this.#options;
    let [lostMs, limitedMs] = [0, 0];
    for (let pauseMs = 0; ; ) {
      const advances = this.#advances;
      await sleep(Math.max(pauseMs, this.#quietUntil - Date.now()), signal);
      try {
        return await this.#attempt(policy, work);
      } catch (cause) {
        signal?.throwIfAborted();
        if (cause instanceof ShaderLMError) throw cause;
        if (advances !== this.#advances) [lostMs, limitedMs] = [0, 0];
        pauseMs = Math.min(FIRST_PAUSE_MS + lostMs, LONGEST_PAUSE_MS);
        const waitMs = cause instanceof RetryableError ? cause.waitMs : 0;
        limitedMs += waitMs;
        if (!waitMs) lostMs += pauseMs + (cause instanceof RetryableError ? cause.lostMs : 0);
        if (lostMs > policy.giveUpMs || limitedMs > policy.rateLimitMs) {
          // `fetch` gives a page the same TypeError for a network failure and for CORS.
          const reason =
            cause instanceof TypeError
              ? `the connection to ${this.#host} failed, or it does not allow this origin (CORS)`
              : (cause as Error).message;
          throw new ShaderLMError("download-failed", `Could not download ${subject}: ${reason}.`, { cause });
        }
        if (waitMs) this.#keepQuiet(waitMs, (cause as Error).message);
      }
    }
  }

  #keepQuiet(waitMs: number, reason: string): void {
    const until = Date.now() + waitMs;
    if (until - Math.max(this.#quietUntil, Date.now()) > NOTICEABLE_WAIT_MS) {
      this.#options.onWarning?.({ code: "rate-limited", message: `The download is paused: ${reason}.` });
    }
    this.#quietUntil = Math.max(this.#quietUntil, until);
  }

  async #attempt<Result>({ stallMs }: RetryPolicy, work: (attempt: Attempt) => Promise<Result>) {
    const ended = new AbortController();
    const signal = AbortSignal.any([ended.signal, this.#options.signal ?? ended.signal]);
    let timer: ReturnType<typeof setTimeout> | undefined;
    const alive = () => {
      clearTimeout(timer);
      const silence = () =>
        new RetryableError(`${this.#host} sent nothing for ${stallMs / 1000} s`, 0, stallMs);
      timer = setTimeout(() => ended.abort(silence()), stallMs);
    };
    try {
      alive();
      return await work({
        signal,
        alive,
        fetch: async (url, init) => {
          const response = await fetch(url, { signal, ...init });
          alive();
          const { status } = response;
          if (status < 500 && status !== 408 && status !== 429) return response;
          const waitMs = requestedWaitMs(response);
          const wish = waitMs ? `, and ${this.#host} asks for a wait of ${Math.ceil(waitMs / 1000)} s` : "";
          throw new RetryableError(`HTTP ${status}${wish}`, waitMs, 0);
        },
        advance: () => void this.#advances++,
      });
    } catch (error) {
      throw signal.aborted ? signal.reason : error;
    } finally {
      clearTimeout(timer);
      ended.abort();
    }
  }
}

/** A failed attempt, with the wait that the host asked for and the time that a stall took. */
class RetryableError extends Error {
  readonly waitMs: number;
  readonly lostMs: number;

  constructor(message: string, waitMs: number, lostMs: number) {
    super(message);
    this.waitMs = waitMs;
    this.lostMs = lostMs;
  }
}

/** Retry-After holds seconds or a date. The Hub's RateLimit reads `"resolvers";r=0;t=55`, on every answer. */
function requestedWaitMs({ status, headers }: Response): number {
  const reset = status === 429 ? headers.get("RateLimit")?.match(/;\s*t\s*=\s*(\d+)/)?.[1] : undefined;
  const wait = headers.get("Retry-After") ?? reset ?? "0";
  return Math.max(0, /^\d+$/.test(wait) ? 1000 * Number(wait) : Date.parse(wait) - Date.now() || 0);
}

async function sleep(durationMs: number, signal: AbortSignal | undefined): Promise<void> {
  if (durationMs > 0 && !signal?.aborted) {
    await new Promise<void>((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        signal?.removeEventListener("abort", wake);
        resolve();
      };
      const timer = setTimeout(wake, durationMs);
      signal?.addEventListener("abort", wake);
    });
  }
  signal?.throwIfAborted();
}
