/**
 * Reads a range of a file with one request, as a stream that passes part by part through the caller's buffer.
 * A request that breaks is resumed at the byte where it stopped.
 */
import { ShaderLMError } from "../error.ts";
import { Body } from "./body.ts";
import type { Attempt } from "./connection.ts";
import { invalidFile } from "./invalid-file.ts";
import type { Range } from "./ranges.ts";
import type { Bytes } from "./source.ts";
import type { RangeHost, WholeFileReader } from "./whole-file.ts";

interface Sink<Part> {
  /** Each part in turn is written to the start of this buffer. */
  readonly buffer: Bytes;
  /** The stream waits for this, and ends early if it gives false. */
  onPart?(part: Part, bytes: Bytes): Promise<boolean>;
}

export class RangeReader {
  /** Set once the host has answered a Range request with the whole file. */
  ignoresRange = false;
  readonly #host: RangeHost;
  #wholeFiles: WholeFileReader | undefined;

  constructor(host: RangeHost) {
    this.#host = host;
  }

  /** The reader for a host that ignores Range. Few do, so its code is fetched on demand. */
  async wholeFiles(): Promise<WholeFileReader> {
    if (this.#wholeFiles) return this.#wholeFiles;
    const { WholeFileReader } = await import("./whole-file.ts");
    this.#wholeFiles ??= new WholeFileReader(this.#host);
    return this.#wholeFiles;
  }

  close = (): void => this.#wholeFiles?.close();

  /** `parts` follow each other with no gaps. */
  async stream<Part extends Range>(path: string, parts: readonly Part[], { buffer, onPart }: Sink<Part>) {
    const host = this.#host;
    const { end } = parts.at(-1) as Part;
    const left = parts.toReversed();
    let filled = 0;
    /** Hands each complete part to `onPart`, and returns at the first that `fill` leaves incomplete. */
    const pump = async (fill: (start: number, target: Bytes) => Promise<unknown>) => {
      for (let part = left.at(-1); part; part = left.at(-1)) {
        const bytes = buffer.subarray(0, part.end - part.start);
        await fill(part.start + filled, bytes.subarray(filled));
        if (filled < bytes.length) return;
        filled = 0;
        left.pop();
        if ((await onPart?.(part, bytes)) === false) left.length = 0;
      }
    };

    const fetchRest = async (attempt: Attempt) => {
      const from = (left.at(-1) as Part).start + filled;
      const response = await host.request(attempt, path, { range: `${from}-${end - 1}` });
      this.ignoresRange ||= !isRange(response);
      if (this.ignoresRange) return;
      const { headers } = response;
      const startsWrong = headers.get("Content-Range")?.startsWith(`bytes ${from}-`) === false;
      if (startsWrong || Number(headers.get("Content-Length")) > end - from) {
        throw new ShaderLMError(
          "download-failed",
          `${host.name} sent other bytes of ${path} than were asked for.`,
        );
      }
      const body = new Body(response.body, attempt.alive);
      let count = 0;
      await pump((_, target) =>
        body.fill(target, (landed) => {
          filled += landed;
          count += landed;
          host.connection.receivedBytes += landed;
          attempt.advance();
        }),
      );
      if (count === 0) throw new Error("the answer was empty");
      // Reading a body to its end lets the next request reuse the connection.
      if (from + count === end) await body.take(1).catch(() => {});
    };
    // A host may cap the length of a range, so an answer that is short but whole is no failure.
    while (left.length > 0 && !this.ignoresRange) await host.run(path, fetchRest);

    // Parts are left only if the host ignores Range.
    await pump(async (start, target) => {
      filled += await (await this.wholeFiles()).read(path, start, target);
    });
    if (left.length > 0) throw invalidFile(host, path, `is cut short: it ends before byte ${end}`);
  }
}

/** A range of a compressed body is of no use: it cannot be decompressed alone. */
export function isRange({ status, headers }: Response): boolean {
  return status === 206 && (headers.get("Content-Encoding") ?? "identity") === "identity";
}
