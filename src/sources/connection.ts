/** Retries requests to one host with exponential backoff, aborts stalled ones, and honours rate limits. */
import { type LoadWarning, ShaderLMError } from "../error.ts";
import type { Traffic } from "./source.ts";

interface RetryPolicy {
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
/** Longer, since each retry may itself count against a rate limit of unknown length. */
const LONGEST_LIMITED_PAUSE_MS = 30_000;
const NOTICEABLE_WAIT_MS = 5000;
const NOT_IMPLEMENTED = 501;

export class Connection implements Traffic {
  receivedBytes = 0;
  /** Set while a cached copy could stand in, so that a failing host is given up at once. */
  hasFallback = false;
  /** Set for the Hub, and for a mirror once its API has answered. A response that CORS blocks then counts as a 429. */
  isHub = false;
  readonly #host: string;
  readonly #options: ConnectionOptions;
  /** The requests that have failed, and have made no progress since. */
  readonly #failing = new Map<object, Traffic["status"]>();
  #hasAnswered = false;
  #hasWarned = false;
  #advances = 0;
  /** A rate limit holds for every request, not only for the one that was refused. */
  #quietUntil = 0;

  constructor(host: string, options: ConnectionOptions) {
    this.#host = host;
    this.#options = options;
  }

  get status(): Traffic["status"] {
    const statuses = [...this.#failing.values()];
    return statuses.includes("waiting") ? "waiting" : (statuses[0] ?? "loading");
  }

  get #policy(): RetryPolicy {
    return RETRY_POLICIES[this.hasFallback ? "revalidating" : this.#hasAnswered ? "downloading" : "opening"];
  }

  /** A ShaderLMError from `work` is final, and any other is retried. `subject` is for messages. */
  async run<Result>(subject: string, work: (attempt: Attempt) => Promise<Result>): Promise<Result> {
    const { signal } = this.#options;
    const request = {};
    // Since the last progress, `lostMs` has gone to failures and stalls, and `limitedMs` to waits that the host asked for.
    let [pauseMs, lostMs, limitedMs] = [0, 0, 0];
    const recover = () => {
      if (this.#failing.delete(request) && this.#failing.size === 0) this.#hasWarned = false;
    };
    const advance = () => {
      this.#advances++;
      pauseMs = 0;
      recover();
    };
    try {
      for (;;) {
        const advances = this.#advances;
        await sleep(Math.max(pauseMs, this.#quietUntil - Date.now()), signal);
        try {
          return await this.#attempt(work, advance);
        } catch (cause) {
          signal?.throwIfAborted();
          if (cause instanceof ShaderLMError) throw cause;
          // Progress of any request shows that the host is up, so the time limits start again.
          if (advances !== this.#advances) [lostMs, limitedMs] = [0, 0];
          const { message, status, waitMs = 0, stalledMs = 0, isCorsBlocked } = cause as AttemptError;
          const { giveUpMs, rateLimitMs } = this.#policy;
          const isLimited = status === 429 || (isCorsBlocked && this.isHub);
          const longestMs = isLimited ? LONGEST_LIMITED_PAUSE_MS : LONGEST_PAUSE_MS;
          pauseMs = waitMs || Math.min(2 * pauseMs || FIRST_PAUSE_MS, longestMs);
          if (isLimited || waitMs) limitedMs += pauseMs;
          if (!isLimited) lostMs += pauseMs + stalledMs;
          // The latest Retry-After is left out of the limit, so that one long wait is honoured, but not many.
          if (lostMs - waitMs > giveUpMs || limitedMs > rateLimitMs) {
            throw new ShaderLMError("download-failed", `Could not download ${subject}: ${message}.`, {
              cause,
            });
          }

          const isWaiting = isLimited || waitMs > 0;
          this.#failing.set(request, isWaiting ? "waiting" : "retrying");
          if (isWaiting) this.#quietUntil = Math.max(this.#quietUntil, Date.now() + pauseMs);
          if (lostMs + limitedMs >= NOTICEABLE_WAIT_MS || (status === 429 && !waitMs)) {
            const length = isLimited && !waitMs ? " A rate limit can last five minutes." : "";
            this.#warn(
              isWaiting ? "rate-limited" : "retrying",
              `The download is paused: ${message}.${length}`,
            );
          }
        }
      }
    } finally {
      recover();
    }
  }

  /** Warns once for each outage. */
  #warn(code: LoadWarning["code"], message: string): void {
    if (!this.#hasWarned) this.#options.onWarning?.({ code, message });
    this.#hasWarned = true;
  }

  async #attempt<Result>(work: (attempt: Attempt) => Promise<Result>, advance: () => void) {
    const ended = new AbortController();
    const signal = AbortSignal.any([ended.signal, this.#options.signal ?? ended.signal]);
    let timer: ReturnType<typeof setTimeout> | undefined;
    const alive = () => {
      clearTimeout(timer);
      const { stallMs } = this.#policy;
      const silence = `${this.#host} sent nothing for ${stallMs / 1000} s`;
      timer = setTimeout(() => ended.abort(attemptError(silence, { stalledMs: stallMs })), stallMs);
    };
    try {
      alive();
      const fetchAlive = (url: URL, init: RequestInit) =>
        this.#fetch(url, { signal, ...init }).finally(alive);
      return await work({ signal, alive, advance, fetch: fetchAlive });
    } catch (error) {
      throw signal.aborted ? signal.reason : error;
    } finally {
      clearTimeout(timer);
      ended.abort();
    }
  }

  async #fetch(url: URL, init: RequestInit): Promise<Response> {
    const host = this.#host;
    const response = await fetch(url, init).catch(async (cause) => {
      // A page gets the same TypeError for a network failure and for CORS, but a no-cors probe fails only for the first.
      const probe = { signal: init.signal, method: "HEAD", mode: "no-cors", cache: "no-store" } as const;
      const isCorsBlocked = "origin" in globalThis && !!(await fetch(url, probe).catch(() => {}));
      const message = isCorsBlocked
        ? `${host} gives an answer that this origin may not read (CORS)`
        : `the connection to ${host} failed`;
      throw attemptError(message, { isCorsBlocked, cause });
    });
    this.#hasAnswered = true;
    const { status } = response;
    if (status < 500 ? status !== 408 && status !== 429 : status === NOT_IMPLEMENTED) return response;
    const waitMs = requestedWaitMs(response);
    const wish = waitMs ? `, and ${host} asks for a wait of ${Math.ceil(waitMs / 1000)} s` : "";
    throw attemptError(`HTTP ${status}${wish}`, { status, waitMs });
  }
}

/** Why an attempt failed. It is the `cause` of the error that ends the retries. */
export interface AttemptError extends Error {
  status?: number;
  /** The wait that the host asked for. */
  waitMs?: number;
  stalledMs?: number;
  /** The host answered, but without the CORS headers that would let a page see it. */
  isCorsBlocked?: boolean;
}

function attemptError(message: string, facts: Partial<AttemptError>): AttemptError {
  return Object.assign(new Error(message), facts);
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
