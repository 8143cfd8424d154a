/** The script that holds the page's suggestions against the Hub. */

import { execFile } from "node:child_process";
import { join } from "node:path";
import { inspectModel } from "shaderlm";
import { expect, onTestFinished, test } from "vitest";
import { folderWith } from "../../src/sources/testing/files.ts";
import { startHub } from "../support/stand-in-hub.ts";

const SCRIPT = join(import.meta.dirname, "../../scripts/check-suggestions.js");
const FOLDER = join(import.meta.dirname, "../fixtures/mistral");

test("a right list passes, and a wrong id, size or capability is named and fails", async () => {
  const hub = await startHub({ "a/model": FOLDER });
  onTestFinished(hub.close);
  function check(suggestions) {
    const folder = folderWith({ "list.ts": `export const SUGGESTIONS = ${JSON.stringify(suggestions)};` });
    const env = { ...process.env, HF_ENDPOINT: hub.url };
    return new Promise((resolve) =>
      execFile(process.execPath, [SCRIPT, join(folder, "list.ts")], { env }, (error, output) =>
        resolve({ status: error?.code ?? 0, lines: output.trim().split(/\n */) }),
      ),
    );
  }
  const { downloadBytes, gpuBytes } = await inspectModel(FOLDER);
  const right = {
    id: "a/model",
    downloadBytes,
    gpuBytes,
    seesPictures: false,
    reasons: false,
    callsTools: false,
  };
  expect(await check([right])).toEqual({ status: 0, lines: ["ok   a/model"] });

  const wrong = [
    { ...right, id: "a/modle" },
    { ...right, downloadBytes: 2 * downloadBytes, gpuBytes: 1, seesPictures: true, reasons: true },
    right,
  ];
  expect(await check(wrong)).toEqual({
    status: 1,
    lines: [
      "FAIL a/modle",
      expect.stringMatching(/^model-not-found: /),
      "FAIL a/model",
      `downloadBytes is ${downloadBytes}, but is listed as ${2 * downloadBytes}`,
      `gpuBytes is ${gpuBytes}, but is listed as 1`,
      '"images" is listed, but absent',
      '"reasoning" is listed, but absent',
      "ok   a/model",
    ],
  });
});
