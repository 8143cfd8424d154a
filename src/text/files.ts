import type { Json } from "../fields.ts";

/** A model's small files. Each reader gives undefined for a file that is not there. */
export interface TextFiles {
  /** The model, for messages. */
  readonly name: string;
  readJson(path: string): Promise<Json | undefined>;
  readText(path: string): Promise<string | undefined>;
}
