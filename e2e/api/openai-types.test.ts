/** Programs that are typed for the `openai` package compile against the built declarations. */
import { spawnSync } from "node:child_process";
import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";

const REPOSITORY = join(import.meta.dirname, "..", "..");
const MODULES = join(REPOSITORY, "node_modules");

test.each([false, true])("with exactOptionalPropertyTypes: %s", (exactOptionalPropertyTypes) => {
  const project = mkdtempSync(join(tmpdir(), "shaderlm-"));
  onTestFinished(() => rmSync(project, { recursive: true }));
  cpSync(join(import.meta.dirname, "openai-types"), project, { recursive: true });
  const compilerOptions = {
    target: "ES2023",
    module: "NodeNext",
    types: [],
    strict: true,
    exactOptionalPropertyTypes,
    skipLibCheck: true,
    noEmit: true,
  };
  writeFileSync(join(project, "tsconfig.json"), JSON.stringify({ compilerOptions }));
  writeFileSync(join(project, "package.json"), '{ "type": "module" }');
  mkdirSync(join(project, "node_modules"));
  symlinkSync(REPOSITORY, join(project, "node_modules", "shaderlm"), "junction");
  for (const name of ["openai", "zod"])
    symlinkSync(join(MODULES, name), join(project, "node_modules", name), "junction");

  const { stdout, status } = spawnSync(join(MODULES, ".bin", "tsc"), { cwd: project, encoding: "utf8" });
  expect(stdout).toBe("");
  expect(status).toBe(0);
});

test("the declarations import no package", () => {
  const folder = join(REPOSITORY, "dist", "types");
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((path) =>
    path.endsWith(".d.ts"),
  );
  expect(files).toContain(join("openai", "param-types.d.ts"));
  for (const path of files)
    expect(readFileSync(join(folder, path), "utf8"), path).not.toMatch(/(from |import\()"[^.]/);
});
