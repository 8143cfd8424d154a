/** Installs the package into an empty project, and uses it in every way that the manual offers. */
import { afterAll, expect, test } from "vitest";
import { installInEmptyProject } from "./consumer.ts";
import { testInApps } from "./in-apps.ts";
import { evaluate, testInNode } from "./in-node.ts";
import { testInPages } from "./in-pages.ts";
import { testInTabs } from "./in-tabs.ts";
import { testInstallation } from "./installation.ts";
import { useEngine } from "./use-engine.ts";

export async function testPackage(specify, { isTarball }) {
  const project = await installInEmptyProject(specify);
  afterAll(project.remove);
  let inNode;
  const resultInNode = () => {
    const code = `console.log(JSON.stringify(await (${useEngine})(await import("shaderlm")))); await engine.dispose();`;
    inNode ??= evaluate(project.folder, code).then(JSON.parse);
    return inNode;
  };

  test("Node generates text", async () => {
    const result = await resultInNode();
    expect(result).toEqual({
      whole: expect.stringMatching(/.{4}/s),
      streamed: result.whole,
      abortedWithReason: true,
      progress: 1,
      logitCount: 263,
      errorCode: "context-overflow",
      answer: expect.stringMatching(/^(yes|no)$/),
    });
  });
  testInNode(project);
  testInPages(project, { resultInNode, withWebpack: !isTarball });
  testInTabs(project, { resultInNode });
  testInApps(project, { withAllRecipes: isTarball });
  if (isTarball) testInstallation(project);
}
