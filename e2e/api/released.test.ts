/**
 * Holds the build to the interface of 0.1.0. The program in released/ stands for what users have written
 * against it, so it is never edited: where it fails, the library has broken them.
 */
import { execFile, spawnSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { commitOf, startHub } from "../support/stand-in-hub.ts";
import type { Inputs } from "./released/inputs.ts";

const REPOSITORY = join(import.meta.dirname, "..", "..");
const MODULES = join(REPOSITORY, "node_modules");

let project: string;
let compilation: { status: number | null; stdout: string };

// In a project of its own, neither the root tsconfig's `paths` nor Vite stands between the program and `exports`.
beforeAll(() => {
  project = mkdtempSync(join(tmpdir(), "shaderlm-"));
  cpSync(join(import.meta.dirname, "released"), project, { recursive: true });
  writeFileSync(join(project, "package.json"), '{ "type": "module" }');
  mkdirSync(join(project, "node_modules"));
  symlinkSync(REPOSITORY, join(project, "node_modules", "shaderlm"), "junction");
  symlinkSync(join(MODULES, "@types"), join(project, "node_modules", "@types"), "junction");
  // The compiler writes the JavaScript in spite of type errors, so the two tests fail apart.
  compilation = spawnSync(join(MODULES, ".bin", "tsc"), { cwd: project, encoding: "utf8" });
});
afterAll(() => rmSync(project, { recursive: true }));

test("a program written for 0.1.0 passes the type check against the built declarations", () => {
  expect(compilation.stdout).toBe("");
  expect(compilation.status).toBe(0);
});

test("a program written for 0.1.0 runs against the build", async ({ signal }) => {
  const chatFolder = join(REPOSITORY, "e2e", "fixtures", "mistral");
  const embeddingFolder = join(REPOSITORY, "e2e", "embeddings", "fixtures", "distilbert");
  const [id, accessToken] = ["tiny/model", "stand-in-token"];
  const hub = await startHub({ [id]: chatFolder }, { accessToken, gated: [id] });
  onTestFinished(() => hub.close());
  hub.push(id, embeddingFolder);
  const inputs: Inputs = {
    chatFolder,
    embeddingFolder,
    scratchFolder: mkdtempSync(join(project, "scratch-")),
    hub: { url: hub.url, id, accessToken, chatRevision: commitOf(id) },
  };

  const command = ["--test-reporter=spec", join("built", "main.js"), JSON.stringify(inputs)];
  const { stdout } = await promisify(execFile)(process.execPath, command, { cwd: project, signal }).catch(
    (error) => expect.fail(`${error.stdout}\n${error.stderr}`),
  );
  expect(stdout).toMatch(/\bpass [1-9]/);
});
