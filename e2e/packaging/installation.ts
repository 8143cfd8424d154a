/** What the README and docs/bundling.md say of installing, from the tarball. */
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { expect, test } from "vitest";
import { run } from "./consumer.ts";
import { codeBlocks, section } from "./manual.ts";

/** A heading's anchor, as GitHub makes it. */
const anchorOf = (heading) =>
  heading
    .toLowerCase()
    .replace(/[^\p{L}\p{N} _-]/gu, "")
    .replaceAll(" ", "-");

export function testInstallation({ folder, library, specifier }) {
  const prose = (page) => readFileSync(join(library, page), "utf8").replace(/^```.*?^```/gms, "");

  test("every link of the manual leads to a file and a heading in the package", () => {
    const docs = readdirSync(join(library, "docs")).filter((name) => name.endsWith(".md"));
    const links = ["README.md", ...docs.map((name) => `docs/${name}`)].flatMap((page) =>
      [...prose(page).matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)/g)].map(([link, path, anchor]) => ({
        name: `${page}: ${link}`,
        target: path ? join(dirname(page), path) : page,
        anchor,
      })),
    );
    const anchorsOf = (page) =>
      [...prose(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) => anchorOf(heading));
    const dead = links.filter(
      ({ target, anchor }) =>
        !existsSync(join(library, target)) || (anchor && !anchorsOf(target).includes(anchor)),
    );
    expect(links.length).toBeGreaterThan(100);
    expect(dead.map(({ name }) => name)).toEqual([]);
  });

  /** A new project beside the first, with the tarball in it. */
  function emptyProject(name, manifest) {
    const project = join(folder, "..", name);
    mkdirSync(project);
    writeFileSync(join(project, "package.json"), manifest);
    cpSync(specifier, join(project, basename(specifier)));
    return (command) => run(project, "sh", "-c", command);
  }
  const readmeCommands = () =>
    codeBlocks(readFileSync(join(library, "README.md"), "utf8"), "sh")[1]
      .replace(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        `${join(folder, "model")} --max-tokens 8 --temperature 0`,
      )
      .split("\n");

  test("the README's commands install the package and chat", { tags: "large" }, async () => {
    const shell = emptyProject("readme", "{}");
    const [install, chat] = readmeCommands();
    await shell(install);
    expect((await shell(`echo Hi | ${chat}`)).trim()).not.toBe("");
  });

  test.for(["an override", "--omit=optional"])("%s leaves Dawn out", { tags: "large" }, async (way) => {
    const [override] = codeBlocks(
      section(library, "docs/bundling.md", "Leaving out what only Node needs"),
      "json",
    );
    const [manifest, flag] = way.startsWith("--") ? ["{}", way] : [override, ""];
    const shell = emptyProject(way.replace(/\W/g, ""), manifest);
    const [install, chat] = readmeCommands();
    await shell(`${install} ${flag} && npm ci ${flag}`);
    expect(await shell("find node_modules -name dawn.node")).toBe("");
    await expect(shell(`echo Hi | ${chat}`)).rejects.toThrow(/needs the "webgpu" package/);
  });
}
