/**
 * Prefill for chunks with images. It is the text model's own graph, rewritten here, so a family's text file knows
 * nothing of images and a text chat runs none of this. It shares the weights and the KV cache with plain prefill.
 */
import { rebind } from "../../../../kernels/launch.ts";
import { keyOf, type Resource } from "../../../../kernels/resources.ts";
import type { Vision } from "../../../../models/blocks/vision.ts";
import { type Compiled, compile, type Program, resourcesOf } from "../../../compiler/compile.ts";
import { requireThat } from "../../../graph/checks.ts";
import { isTensor, operandOf } from "../../../graph/inputs.ts";
import type { Elementwise, Operation, Rope, Tensor } from "../../../graph/operations.ts";

export interface PrefillStage {
  readonly programs: readonly Program[];
  /** The buffers that the text model lacks. */
  readonly resources: readonly Resource[];
  /** One for text, and zero for an image's tokens. */
  readonly isText: Tensor;
  /** The encoder's features in the rows of an image's tokens, and zeros in the others. */
  readonly features: readonly Tensor[];
  /** M-RoPE, if the model has it. */
  readonly rope: Rope | undefined;
}

export function prefillStage(
  text: { operations: readonly Operation[]; compiled: Compiled },
  vision: Vision,
  featureCount: number,
): PrefillStage {
  const [embedded, ...layerOutputs] = streamOf(text.operations);
  let nextId = text.operations.length;
  const newTensor = (width = embedded.width): Tensor => ({ id: nextId++, width, rowsPerToken: 1 });
  const combine = (
    name: "add" | "multiply",
    input: Tensor,
    operand: Tensor,
    output = newTensor(),
  ): Elementwise => ({
    kind: "elementwise",
    input,
    formula: { name, operand },
    output,
  });
  const isText = newTensor(1);
  const targets = [embedded, ...layerOutputs].slice(0, featureCount);
  requireThat(
    targets.length === featureCount,
    `The text model has too few layers for ${featureCount - 1} of DeepStack.`,
  );
  const features = targets.map(() => newTensor());
  const lagging = text.operations.find((each) => each.kind === "rotate" && each.rope.lags);
  const rope = lagging?.kind === "rotate" ? { ...lagging.rope, byRow: true } : undefined;
  requireThat(!rope?.long, "Images cannot be read with LongRoPE.");

  const operations = text.operations.flatMap((operation): Operation[] => {
    if (operation.kind === "rotate" && rope) return [{ ...operation, rope }];
    if (operation.kind === "attention")
      return [{ ...operation, seesWholeImages: vision.seesWholeImages?.(operation.cache.window) }];
    const { output } = operation;
    const feature = features[targets.indexOf(output)];
    if (!feature) return [operation];
    const own = { ...operation, output: newTensor() };
    if (output !== embedded) return [own, combine("add", own.output, feature, output)];
    const masked = combine("multiply", own.output, isText);
    return [own, masked, combine("add", masked.output, feature, output)];
  });
  const inputs = [isText, ...features];
  const stage = {
    operations: [...inputs.map((output) => ({ kind: "input", output }) as const), ...operations],
    pinned: new Map(inputs.map((tensor, index) => [tensor, `image input ${index}`])),
    outputs: [],
  };
  const { stages } = compile({ stages: { stage }, runnerBuffers: () => [] }, text.compiled.options);
  return { ...shareActivations(text.compiled, stages.stage), isText, features, rope };
}

/** The scaled embeddings, and the output of each layer of a Llama, which adds to the residual stream twice. */
function streamOf(operations: readonly Operation[]): [Tensor, ...Tensor[]] {
  let embedded = operations.find(({ kind }) => kind === "embed")?.output as Tensor;
  const sums: Tensor[] = [];
  for (const operation of operations) {
    if (operation.kind !== "elementwise") continue;
    const { input, formula, output } = operation;
    if (formula.name === "multiply" && input === embedded && !isTensor(operandOf(operation)))
      embedded = output;
    if (formula.name === "add" && input === (sums.at(-1) ?? embedded)) sums.push(output);
  }
  return [embedded, ...sums.filter((_, index) => index % 2 === 1)];
}

/** Only one chunk runs at a time, so the programs take the text model's activations wherever those are large enough. */
function shareActivations(
  text: Compiled,
  own: readonly Program[],
): Pick<PrefillStage, "programs" | "resources"> {
  const held = new Map(text.resources.map((resource) => [keyOf(resource), resource.bytes]));
  const placed = (resource: Resource) =>
    resource.kind === "activation" && resource.bytes > (held.get(keyOf(resource)) ?? 0)
      ? { ...resource, name: `image ${resource.name}` }
      : resource;
  const programs = own.map(({ target, launches }) => ({ target, launches: rebind(launches, placed) }));
  const all = resourcesOf(programs.flatMap(({ launches }) => launches));
  return { programs, resources: all.filter((resource) => !held.has(keyOf(resource))) };
}
