import { decodeAttention } from "../../kernels/attention/decode.ts";
import { flashAttention } from "../../kernels/attention/flash.ts";
import { storeHeads } from "../../kernels/attention/store-heads.ts";
import { convolve } from "../../kernels/convolve/convolve.ts";
import { deltaRule } from "../../kernels/delta-rule/delta-rule.ts";
import { concatenate, elementwise } from "../../kernels/elementwise/elementwise.ts";
import { embed } from "../../kernels/embed/embed.ts";
import { mix, route } from "../../kernels/experts/experts.ts";
import type { Launch } from "../../kernels/launch.ts";
import { layerNorm } from "../../kernels/layer-norm/layer-norm.ts";
import { linear } from "../../kernels/linear/linear.ts";
import { pool } from "../../kernels/pool/pool.ts";
import { keyOf } from "../../kernels/resources.ts";
import { rmsNorm } from "../../kernels/rms-norm/rms-norm.ts";
import { rotate } from "../../kernels/rotate/rotate.ts";
import { selectiveScan } from "../../kernels/selective-scan/selective-scan.ts";
import { sinusoids } from "../../kernels/sinusoids/sinusoids.ts";
import { softmax } from "../../kernels/softmax/softmax.ts";
import type { Target } from "../../kernels/target.ts";
import { unfold } from "../../kernels/unfold/unfold.ts";
import type { Operation } from "../graph/operations.ts";

/** Chooses each operation's kernels. A launch that two operations both need, such as a sort by expert, runs once. */
export function select(operations: readonly Operation[], target: Target): Launch[] {
  const launches = operations.flatMap((operation) =>
    launchesOf(operation, target).map((launch) => ({ ...launch, operation })),
  );
  const distinct = new Map<string, Launch>();
  for (const launch of launches) {
    const key = JSON.stringify([
      launch.name,
      Object.values(launch.bindings).map((each) => each && keyOf(each)),
    ]);
    if (!distinct.has(key)) distinct.set(key, launch);
  }
  return [...distinct.values()];
}

function launchesOf(operation: Operation, target: Target): Launch[] {
  switch (operation.kind) {
    case "input":
      return [];
    case "sinusoids":
      return [sinusoids(operation, target)];
    case "softmax":
      return [softmax(operation, target)];
    case "embed":
      return embed(operation, target);
    case "rmsNorm":
      return operation.deferred ? [] : [rmsNorm(operation, target)];
    case "layerNorm":
      return [layerNorm(operation, target)];
    case "convolve":
      return [convolve(operation, target)];
    case "deltaRule":
      return [deltaRule(operation, target)];
    case "selectiveScan":
      return [selectiveScan(operation, target)];
    case "linear":
      return linear(operation, target);
    case "rotate":
      return [rotate(operation, target)];
    case "storeHeads":
      return [storeHeads(operation, target)];
    case "attention":
      return target.decoding ? decodeAttention(operation, target) : flashAttention(operation, target);
    case "concatenate":
      return concatenate(operation, target);
    case "route":
      return [route(operation, target)];
    case "mix":
      return [mix(operation, target)];
    case "pool":
      return pool(operation, target);
    case "unfold":
      return [unfold(operation, target)];
    case "elementwise":
      return [elementwise(operation, target)];
  }
}
