/**
 * The Hub's `resolve` route redirects to a signed URL on a CDN, and only that route has a quota. A URL that was
 * signed for a Range request serves that range alone, but one from a request without Range serves any, until it
 * expires. So a file that is read in many ranges gets one such URL. If the CDN refuses it, each range is resolved.
 */
import type { Attempt } from "./connection.ts";

/** Getting a signed URL costs a round trip, which a file of a few ranges would not repay. */
const RANGES_BEFORE_SIGNING = 4;

interface Signing {
  /** Range requests that were redirected since the last signed URL. */
  redirects: number;
  url?: Promise<URL | undefined>;
  hasServed?: boolean;
}

interface Request {
  init: RequestInit;
  /** These headers go to the Hub alone. */
  credentials: Record<string, string>;
  rangeHeader: { Range: string } | undefined;
}

export class SignedUrls {
  readonly #hubOrigin: string;
  readonly #signings = new Map<string, Signing>();

  constructor(hubOrigin: string) {
    this.#hubOrigin = hubOrigin;
  }

  async fetch(attempt: Attempt, url: URL, { init, credentials, rangeHeader }: Request): Promise<Response> {
    const signing = this.#signings.get(url.href) ?? { redirects: 0 };
    this.#signings.set(url.href, signing);
    if (rangeHeader && signing.redirects >= RANGES_BEFORE_SIGNING) {
      signing.url ??= attempt.fetch(url, { ...init, method: "HEAD", headers: credentials }).then(
        (response) => this.#cdnUrlOf(response),
        () => void this.#signings.delete(url.href),
      );
      const signed = await signing.url;
      const response =
        signed && (await attempt.fetch(signed, { ...init, headers: rangeHeader }).catch(() => {}));
      if (response?.ok) {
        signing.hasServed = true;
        return response;
      }
      // A URL that worked before has expired, so another is signed. If the CDN refused the first use, signing stops.
      if (signing.hasServed || (signed && !response)) this.#signings.delete(url.href);
      else signing.url = Promise.resolve(undefined);
    }

    const response = await attempt.fetch(url, { ...init, headers: { ...credentials, ...rangeHeader } });
    if (!this.#cdnUrlOf(response)) return response;
    if (rangeHeader) signing.redirects++;
    // The Hub has granted access, so the signature is at fault, and the next attempt gets a new one.
    if (response.status === 403 && !response.headers.has("X-Error-Code")) {
      throw new Error(`${new URL(response.url).host} refuses the Hub's signed URL (HTTP 403)`);
    }
    return response;
  }

  #cdnUrlOf({ redirected, url }: Response): URL | undefined {
    return redirected && new URL(url).origin !== this.#hubOrigin ? new URL(url) : undefined;
  }
}
