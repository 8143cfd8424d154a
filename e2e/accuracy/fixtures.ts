/** The tiny checkpoints that e2e/reference/tiny.py wrote, each with transformers' logits. */
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const FIXTURES_FOLDER = fileURLToPath(new URL("../fixtures", import.meta.url));

export const FIXTURE_NAMES = readdirSync(FIXTURES_FOLDER).filter((name) =>
  existsSync(join(FIXTURES_FOLDER, name, "config.json")),
);

/** The tensors of a multimodal checkpoint that its text model does not use. */
export const NOT_TEXT = /vision|visual|multi_modal|connector/;

export interface Fixture {
  folder: string;
  /** As transformers 5 saved it. */
  config: Record<string, unknown>;
  /** What it was made from: transformers 4's spelling, with the defaults left out. */
  legacyConfig: Record<string, unknown>;
  ids: number[];
  /** The logits after `ids[position]`, in rising order of position. */
  expected: { position: number; logits: Float32Array }[];
}

export function readFixture(name: string): Fixture {
  const folder = join(FIXTURES_FOLDER, name);
  const readJson = (file: string) => JSON.parse(readFileSync(join(folder, file), "utf8"));
  const { ids, positions, legacyConfig } = readJson("reference.json");
  const rows = splitRows(new Float32Array(readBytes(join(folder, "logits.bin"))), positions.length);
  const expected = rows.map((logits, row) => ({ position: positions[row], logits }));
  return { folder, config: readJson("config.json"), legacyConfig, ids, expected };
}

export function readBytes(path: string): ArrayBuffer {
  return new Uint8Array(readFileSync(path)).buffer;
}

export function splitRows<Values extends Float32Array | Int32Array>(values: Values, rows: number): Values[] {
  const width = values.length / rows;
  return Array.from({ length: rows }, (_, row) => values.subarray(row * width, (row + 1) * width) as Values);
}
