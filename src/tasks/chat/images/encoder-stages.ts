/**
 * The image encoder as two stages: "encode" has a row for each patch of a view, and "project" one for each token. A
 * block's patches are neighbours, so the second reads the first's buffers as wider rows, and nothing is moved.
 */
import { type PatchKernel, patchKernel } from "../../../../kernels/image/patches.ts";
import { state } from "../../../../kernels/resources.ts";
import type { Patches, Place, Vision } from "../../../../models/blocks/vision.ts";
import type { Graphs } from "../../../compiler/compile.ts";
import { Graph, type Rope, type Tensor } from "../../../graph/index.ts";

export type EncoderStage = "encode" | "project";

/** `View` in patches.wgsl. */
export const VIEW = state("view", 16);

export interface EncoderStages {
  readonly graphs: Graphs<EncoderStage>;
  readonly pixels: { readonly tensor: Tensor; readonly kernel: PatchKernel };
  /** What the host writes for each patch. */
  readonly values: ReadonlyMap<Tensor, (place: Place) => number>;
  readonly ropes: ReadonlyMap<Rope, readonly ("x" | "y")[]>;
  /** The results of `Vision.project`. */
  readonly features: readonly Tensor[];
}

export function encoderStages(vision: Vision): EncoderStages {
  const blockPatches = vision.blockSize ** 2;
  const maxPatches = vision.maxTokens * blockPatches;
  const [encoding, projecting] = [new Graph(), new Graph()];
  const values = new Map<Tensor, (place: Place) => number>();
  const ropes = new Map<Rope, ("x" | "y")[]>();
  let pixels: EncoderStages["pixels"] | undefined;
  const patches: Patches = {
    pixels(order) {
      const kernel = patchKernel(vision, order);
      pixels = { tensor: encoding.input(kernel.columns), kernel };
      return pixels.tensor;
    },
    each(value) {
      const tensor = encoding.input(1);
      values.set(tensor, value);
      return tensor;
    },
    rope(pairs) {
      const rope = { frequencies: pairs.map(({ frequency }) => frequency), magnitude: 1, byRow: true };
      ropes.set(
        rope,
        pairs.map(({ axis }) => axis),
      );
      return rope;
    },
  };
  const encoded = vision.encode(encoding, patches);
  if (!pixels) throw new RangeError("An image encoder must read the pixels.");
  const blocks = encoded.map(({ width }) => projecting.input(blockPatches * width));
  const features = vision.project(projecting, blocks);

  const named = (name: string, tensors: readonly Tensor[]) =>
    tensors.map((tensor, index) => [tensor, `${name} ${index}`] as const);
  return {
    graphs: {
      stages: {
        encode: {
          operations: encoding.operations,
          pinned: new Map([
            ...named("input", [pixels.tensor, ...values.keys()]),
            ...named("encoded", encoded),
          ]),
          outputs: encoded,
          tokens: maxPatches,
          packed: true,
        },
        project: {
          operations: projecting.operations,
          pinned: new Map([...named("encoded", blocks), ...named("features", features)]),
          outputs: features,
          tokens: vision.maxTokens,
          packed: true,
        },
      },
      contextLength: maxPatches,
      maxChunkTokens: maxPatches,
      runnerBuffers: () => [VIEW],
    },
    pixels,
    values,
    ropes,
    features,
  };
}
