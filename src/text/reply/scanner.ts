/**
 * Lets a reply be parsed while it arrives, by code that reads as if all of it were there. A parser is a
 * generator: each of the scanner's methods yields until there is enough text to answer. What a parser
 * concludes therefore never depends on how the text was cut into tokens.
 */
import type { ControlTokens } from "../control-tokens.ts";

export type Reading<Result = void> = Generator<void, Result, void>;
export type Write = (text: string) => void;

/**
 * A control token travels as its id between two lone surrogates, which no decoded text holds. A model that
 * spells `</think>` out in a quotation has thus not ended its thinking.
 */
export const markOf = (id: number) => `\ud800${id}\ud801`;
export const MARK = /\ud800(\d+)\ud801/g;

export class Scanner {
  readonly #controls: ControlTokens;
  #rest = "";
  #sinceCheckpoint = "";
  #ended = false;

  constructor(controls: ControlTokens) {
    this.#controls = controls;
  }

  push(text: string): void {
    this.#rest += text;
  }

  end(): void {
    this.#ended = true;
  }

  checkpoint(): void {
    this.#sinceCheckpoint = "";
  }

  /** Puts back what was read since the checkpoint. */
  rewind(): void {
    this.#rest = this.#sinceCheckpoint + this.#rest;
    this.checkpoint();
  }

  /** The next UTF-16 unit, left unread, or "" at the end. */
  *peek(): Reading<string> {
    while (!this.#rest && !this.#ended) yield;
    return this.#rest.slice(0, 1);
  }

  /** Reads the first of `markers` that comes next, if any does, and says which. */
  *take(...markers: string[]): Reading<string | undefined> {
    for (const marker of markers) {
      const spelling = this.spell(marker);
      while (!this.#ended && this.#rest.length < spelling.length && spelling.startsWith(this.#rest)) yield;
      if (!this.#rest.startsWith(spelling)) continue;
      this.#read(spelling.length);
      return marker;
    }
    return undefined;
  }

  /** Reads as far as `run` matches. The pattern must start with `^`, and match every prefix of its own matches. */
  *match(run: RegExp): Reading<string> {
    for (; ; yield) {
      const length = run.exec(this.#rest)?.[0].length ?? 0;
      if (length < this.#rest.length || this.#ended) return this.#read(length);
    }
  }

  *skipSpace(): Reading {
    yield* this.match(/^\s*/);
  }

  /** Writes text as it comes, up to the first of `markers` or the end. Reads the marker, and says which. */
  *until(markers: readonly string[], write: Write): Reading<string | undefined> {
    const spellings = markers.map((marker) => this.spell(marker));
    for (; ; yield) {
      const starts = spellings.map((spelling) => this.#possibleStart(spelling));
      const text = this.#read(Math.min(...starts, this.#rest.length));
      if (text) write(text);
      const found = spellings.findIndex((spelling) => this.#rest.startsWith(spelling));
      if (found >= 0) this.#read(spellings[found]?.length ?? 0);
      if (found >= 0 || this.#ended) return markers[found];
    }
  }

  *textUntil(...markers: string[]): Reading<string> {
    const texts: string[] = [];
    yield* this.until(markers, (text) => texts.push(text));
    return texts.join("");
  }

  #possibleStart(spelling: string): number {
    const rest = this.#rest;
    const start = rest.indexOf(spelling);
    if (start >= 0) return start;
    let length = this.#ended ? 0 : Math.min(spelling.length - 1, rest.length);
    while (!rest.endsWith(spelling.slice(0, length))) length--;
    return rest.length - length;
  }

  #read(length: number): string {
    const text = this.#rest.slice(0, length);
    this.#rest = this.#rest.slice(length);
    this.#sinceCheckpoint += text;
    return text;
  }

  /** A marker as it appears in the scanned text, with marks for its control tokens. */
  spell(marker: string): string {
    return this.#controls
      .parts(marker)
      .map((part) => (typeof part === "number" ? markOf(part) : part))
      .join("");
  }
}

/** Passes text on, but holds back the white space at its end until more follows. */
export class TrimmedEnd {
  readonly #write: Write;
  held = "";

  constructor(write: Write) {
    this.#write = write;
  }

  readonly write: Write = (text) => {
    const trimmed = text.trimEnd();
    if (trimmed) this.#write(this.held + trimmed);
    this.held = (trimmed ? "" : this.held) + text.slice(trimmed.length);
  };
}
