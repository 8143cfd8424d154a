// Installs the dependencies unless they are there already, so that `npm start` and `npm test` work on a
// fresh clone and after a pull.

import { execSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";

const readJson = (path) => (existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : undefined);

const { dependencies, devDependencies } = readJson("package.json");
const locked = readJson("package-lock.json").packages;
const isInstalled = (name) => {
  const version = readJson(`node_modules/${name}/package.json`)?.version;
  return version !== undefined && version === locked[`node_modules/${name}`]?.version;
};

if (!Object.keys({ ...dependencies, ...devDependencies }).every(isInstalled)) {
  execSync("npm install --include=dev --no-save --no-audit --no-fund", { stdio: "inherit" });
}
