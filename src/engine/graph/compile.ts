/** `compileGraph`: the weights become a checkpoint in memory, and the graph then loads as a model does. */

import type { StoredTensor } from "../../checkpoint/types.ts";
import { aFunction, anObject, check, Fields, oneOf, rule } from "../../fields.ts";
import { requirePositions, requireValid } from "../../graph/checks.ts";
import { Graph, Scope } from "../../graph/index.ts";
import { embeddingTables } from "../../graph/inputs.ts";
import { isList } from "../../openai/request.ts";
import { openSession } from "../../runtime/session.ts";
import { plainGraphStages } from "../../tasks/graph/stages.ts";
import { disposable } from "../disposable.ts";
import { warnInConsole } from "../options.ts";
import { facadeOf } from "./facade.ts";
import { aShape, CODE, callUser, Handles } from "./handles.ts";
import { commonRows, fromRows, sizeOf, toRows } from "./shapes.ts";
import type { CompiledGraph, GraphDefinition, PlainTensor } from "./types.ts";

/** Kernels dispatch a workgroup per row, rounded up to a multiple of 64, and WebGPU allows 65,535. */
const MAX_ROWS = 65_472;

type Build = GraphDefinition<string, string, string>["build"];

const numbers = (count: number) =>
  rule<ArrayLike<number>>(
    `a flat array of ${count} numbers`,
    (value) =>
      isList(value) &&
      Object(value).length === count &&
      (Array.isArray(value)
        ? value.findIndex((each) => typeof each !== "number") < 0
        : typeof Object(value)[0] === "number"),
  );

export async function compileOn(
  findGpu: () => Promise<GPU | undefined>,
  definition: unknown,
  options: unknown,
): Promise<CompiledGraph<string, string>> {
  const optionFields = new Fields(options ?? {}, "the options", "invalid-option");
  const kernels = optionFields.optional("kernels", oneOf("auto", "portable"));
  optionFields.refuseTheRest();
  const { shapes, rows, outputNames, files, graph } = record(definition);
  const gpu = await findGpu();
  const session = await openSession(
    { ...plainGraphStages(graph), weights: files },
    {
      gpu,
      kernels,
      quantization: "none",
      onWarning: warnInConsole,
    },
  );

  return {
    async run(inputs) {
      const fields = new Fields(inputs, "the inputs", "invalid-request");
      const contents = shapes.map(([name, shape]) =>
        toRows(fields.required(name, numbers(sizeOf(shape))), shape, rows),
      );
      fields.refuseTheRest();
      const outputs = (await session.inTurn((run) => run(contents))).map((padded, index): PlainTensor => {
        const shape = [...rows, graph.outputs[index]?.width as number];
        return { shape, data: fromRows(padded, shape) };
      });
      return Object.fromEntries(outputNames.map((name, index) => [name, outputs[index] as PlainTensor]));
    },
    ...disposable(async () => session.dispose()),
  };
}

function record(definition: unknown) {
  const fields = new Fields(definition, "the graph's definition", CODE);
  const shapes = Object.entries(fields.required("inputs", anObject)).map(
    ([name, shape]) => [name, [...check(shape, aShape, `The shape of the input "${name}"`, CODE)]] as const,
  );
  const files = readWeights(fields.optional("weights", anObject) ?? {});
  const build = fields.required("build", aFunction<Build>());
  fields.refuseTheRest();
  requireValid(shapes.length > 0, "A graph needs an input, whose shape says how many rows there are.");
  const rows = commonRows(shapes.map(([, shape]) => shape));
  requireValid(
    sizeOf(rows) <= MAX_ROWS,
    `The inputs have ${sizeOf(rows)} rows, and the limit is ${MAX_ROWS}.`,
  );

  const g = new Graph();
  const handles = new Handles();
  const scope = new Scope(files.checkpoint);
  const inputs = shapes.map(([name, shape]) => [name, g.input(shape.at(-1) as number)] as const);
  const given = callUser("The graph's build function", () =>
    build(
      facadeOf(g, handles),
      Object.fromEntries(inputs.map(([name, tensor]) => [name, handles.ofTensor(tensor)])),
      Object.fromEntries(
        [...files.checkpoint].map(([name, { shape }]) => [
          name,
          handles.ofWeight(scope.tensor(name, shape), shape),
        ]),
      ),
    ),
  );
  requireValid(
    anObject.accepts(given) && !handles.aTensor.accepts(given) && Object.keys(given).length > 0,
    "The graph's build function must return its outputs by name, as in { y }.",
  );
  const outputs = Object.entries(given).map(([name, each]) => handles.tensor(each, `The output "${name}"`));

  const { operations } = g;
  const sequenceLength = rows.at(-1) ?? 1;
  requirePositions(operations, sequenceLength);
  requireValid(
    embeddingTables(operations, "token").length === 0,
    "A graph on plain tensors has no tokens for g.embed.",
  );
  const sequences = { sequenceLength, sequenceCount: sizeOf(rows) / sequenceLength };
  const graph = { operations, inputs: inputs.map(([, tensor]) => tensor), outputs, ...sequences };
  return { shapes, rows, outputNames: Object.keys(given), files, graph };
}

/** Each weight is copied into a file of its own. The copies stay, to load again after a lost device. */
function readWeights(weights: Record<string, unknown>) {
  const checkpoint = new Map<string, StoredTensor>();
  const files = new Map<string, ArrayBuffer>();
  for (const [name, weight] of Object.entries(weights)) {
    const fields = new Fields(weight, `the weight "${name}"`, CODE);
    const shape = [...fields.required("shape", aShape)];
    requireValid(shape.length <= 2, `The weight "${name}" must be a vector or a matrix.`);
    const { buffer } = new Float32Array(fields.required("data", numbers(sizeOf(shape))));
    files.set(name, buffer);
    checkpoint.set(name, { file: name, dtype: "F32", shape, start: 0, end: buffer.byteLength });
  }
  const readRange = async (file: string, start: number, end: number) =>
    new Uint8Array(files.get(file) as ArrayBuffer, start, end - start);
  return { checkpoint, source: { readRange } };
}
