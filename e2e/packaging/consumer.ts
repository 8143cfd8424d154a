/** An empty project with shaderlm installed in it, as a user has it. */
import { execFile } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";

export const REPOSITORY = join(import.meta.dirname, "..", "..");
export const FIXTURE = join(REPOSITORY, "e2e", "fixtures", "mistral");

// Vitest's own settings would turn a production build into a test's.
const { NODE_ENV, ...environment } = process.env;
export const ENVIRONMENT = { ...environment, NEXT_TELEMETRY_DISABLED: "1", npm_config_audit: "false" };

export async function run(folder, command, ...args) {
  try {
    return (await promisify(execFile)(command, args, { cwd: folder, env: ENVIRONMENT })).stdout;
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`);
  }
}

/** One of this repository's tools, at work in another folder. */
export const runTool = (folder, name, ...args) =>
  run(folder, join(REPOSITORY, "node_modules", ".bin", name), ...args);

/** The build that the other tests use. It packs a copy with no scripts, since `prepare` would build it anew under them. */
export async function tarball(scratch) {
  const copy = join(scratch, "source");
  const { scripts, ...manifest } = JSON.parse(readFileSync(join(REPOSITORY, "package.json"), "utf8"));
  for (const name of ["README.md", "LICENSE", ...manifest.files])
    cpSync(join(REPOSITORY, name), join(copy, name), { recursive: true });
  writeFileSync(join(copy, "package.json"), JSON.stringify(manifest));
  return join(copy, (await run(copy, "npm", "pack")).trim().split("\n").at(-1));
}

/** The last commit. */
export const gitUrl = async () => `git+${pathToFileURL(REPOSITORY)}`;

export async function installInEmptyProject(specify) {
  const scratch = mkdtempSync(join(tmpdir(), "shaderlm-"));
  const folder = join(scratch, "project");
  const write = (files) => {
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), text);
    }
  };
  write({ "package.json": '{ "type": "module" }' });
  const specifier = await specify(scratch);
  await run(folder, "npm", "install", "--prefer-offline", "--no-fund", specifier);
  cpSync(FIXTURE, join(folder, "model"), { recursive: true });
  const library = join(folder, "node_modules", "shaderlm");
  return { folder, library, specifier, write, remove: () => rmSync(scratch, { recursive: true }) };
}
