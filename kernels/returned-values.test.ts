/** Safari has miscompiled calls that return a large value (WebKit pull request 73518). Its guard starts at 128 bytes. */

import { expect, test } from "vitest";
import {
  compileGraph,
  fewLayersOf,
  INT8,
  MATRIX,
  PORTABLE,
  PUBLISHED,
  programsOf,
  samplerLaunchesOf,
} from "../src/compiler/testing/models.ts";
import { compose, fetchFragments } from "../src/gpu/compose.ts";
import { copyLaunches } from "./copy/copy.ts";
import { f32 } from "./formats/f32.ts";
import { fp8 } from "./formats/fp8.ts";
import { mxfp4 } from "./formats/mxfp4.ts";
import { patchKernel } from "./image/patches.ts";
import { RESIZE } from "./image/resize.ts";
import { linear as linearLaunches } from "./linear/linear.ts";
import { matVec } from "./linear/mat-vec.ts";
import { mergeShader } from "./merge/merge.ts";
import { pool } from "./pool/pool.ts";
import { repackShader } from "./repack/repack.ts";
import { melKernel } from "./speech/mel.ts";
import { timestampKernel } from "./speech/timestamps.ts";
import { compileCase } from "./testing/case.ts";
import { RandomCheckpoint } from "./testing/checkpoint.ts";
import { TABLES } from "./testing/tables.ts";
import { returnedBytes } from "./testing/wgsl-sizes.ts";
import { unfold } from "./unfold/unfold.ts";

const FILES = import.meta.glob("./**/*.wgsl", { query: "?raw", import: "default", eager: true });
const DEVICES = [PORTABLE, INT8, MATRIX];

function everyShader() {
  const models = PUBLISHED.map(fewLayersOf).flatMap((graph) =>
    DEVICES.map((capabilities) => compileGraph(graph, { capabilities })),
  );
  const cases = Object.values(TABLES)
    .flat()
    .filter(({ benchmarkOnly }) => !benchmarkOnly)
    .flatMap((each) => DEVICES.map((capabilities) => compileCase(each, capabilities)));
  const launches = [
    ...models.flatMap((compiled) => [
      ...programsOf(compiled).flat(),
      ...samplerLaunchesOf(compiled),
      ...copyLaunches(compiled.resources),
    ]),
    ...cases.flatMap((each) => each.launches),
  ];

  // Neither the cases nor these models have pre-quantised formats, pooling or speech.
  const { launches: decode, target } = models[0].stages.decode[0];
  const linear = decode.find(({ operation }) => operation.kind === "linear").operation;
  const { part } = models[0].resources.find(({ kind }) => kind === "matrix");
  const parts = [part, ...[f32, fp8(32), mxfp4].map((format) => ({ ...part, format }))];
  // Only a matrix as large as this head is multiplied in int8, after a dispatch that rounds several rows.
  const head = decode.at(-1).operation;
  launches.push(
    ...linearLaunches(head, { ...target, capabilities: INT8, tokens: 8 }),
    ...parts.flatMap((each) => matVec(linear, each, target)),
    unfold({ ...linear, taps: 3 }, target),
    ...pool({ ...linear, modes: ["mean"] }, target),
  );
  const blocks = new RandomCheckpoint().weight([4, 256], { blocks: "Q4_K" }).pieces[0].storage;
  return [
    RESIZE,
    melKernel({ frames: 3000, bands: 80 }).launch.shader,
    timestampKernel(
      { vocabularySize: 9, endToken: 4, firstTimestamp: 6, maxFirstTime: 1, suppressed: [5] },
      8,
    ).launchOn({ bytes: 48 }).shader,
    patchKernel(
      { patchSize: 14, blockSize: 2, scales: [1, 1, 1], offsets: [0, 0, 0] },
      { frames: 1, isChannelLast: false },
    ).shader,
    mergeShader({ ...blocks, lora: { rank: 2 } }, 256),
    ...launches.map(({ shader }) => shader),
    ...parts.map((each) => repackShader(each, each.weight.pieces[0].storage)),
  ];
}

test("sizes follow WGSL's layout rules", () => {
  const code = `const N = 3u; alias Row = array<vec3f, N>;
    struct Padded { first: f32, rows: array<Row, 2>, @size(20) last: u32 }
    fn none(a: u32) {}
    fn padded() -> Padded {}
    fn matrix(a: array<u32, 2>) -> mat4x2f {}`;
  expect(returnedBytes(code)).toEqual({ padded: 16 + 96 + 32, matrix: 32 });
});

test("no function of any shader returns 128 bytes or more", async () => {
  const unseen = new Map(Object.entries(FILES).map(([path, text]) => [text, path]));
  const seen = new Set();
  const large = new Set();
  for (const each of everyShader()) {
    const shader = await fetchFragments(each);
    const { code } = compose(shader, new Set());
    if (seen.has(code)) continue;
    seen.add(code);
    for (const text of shader.fragments) unseen.delete(text);
    for (const [name, bytes] of Object.entries(returnedBytes(code)))
      if (!(bytes < 128)) large.add(`${name}: ${bytes}`);
  }
  expect([...large]).toEqual([]);
  expect([...unseen.values()], "files that no shader here includes").toEqual([]);
});
