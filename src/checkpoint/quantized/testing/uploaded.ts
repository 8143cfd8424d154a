/** Weights as the loader leaves them on the GPU, and float tensors as a file holds them. */

import { vi } from "vitest";
import { quadsOf } from "../../../../kernels/arithmetic.ts";
import { partsOf } from "../../../../kernels/formats/matrix.ts";
import { matrix } from "../../../../kernels/resources.ts";
import type { Quantization } from "../../../../kernels/target.ts";
import { DECODERS } from "../../../../kernels/testing/decoders.ts";
import { varyRounding } from "../../../../kernels/testing/rounding.ts";
import { decodeRow } from "../../../../kernels/testing/weights.ts";
import type { Device } from "../../../gpu/device.ts";
import { Readback } from "../../../gpu/readback.ts";
import type { Weight } from "../../../graph/index.ts";
import { Executor } from "../../../runtime/executor.ts";
import type { Source } from "../../../sources/source.ts";
import type { Checkpoint } from "../../types.ts";
import { uploadWeights } from "../../upload.ts";
import * as uploadPlan from "../../upload-plan.ts";

export interface Files {
  source: Pick<Source, "readRange">;
  checkpoint: Checkpoint;
}

/** A matrix's format, and all its rows. */
export async function uploaded(
  device: Device,
  weight: Weight,
  options: Files & {
    quantization: Quantization;
    maxBindingBytes?: number;
    readBytes?: number;
    minMax?: boolean;
  },
) {
  const { pipelines, bufferOf } = new Executor(device);
  const { quantization, maxBindingBytes = device.capabilities.maxBindingBytes } = options;
  const resources = partsOf(weight, { quantization, capabilities: { maxBindingBytes } }).map(matrix);
  varyRounding(pipelines, options);
  // Short reads cut small tensors as large ones are cut.
  const { planReads } = uploadPlan;
  const spy = vi
    .spyOn(uploadPlan, "planReads")
    .mockImplementation((...given) => planReads(...given, options.readBytes));
  const uploading = uploadWeights(resources, { ...options, device, pipelines, bufferOf });
  spy.mockRestore();
  await uploading;
  const rows: number[][] = [];
  for (const resource of resources) {
    const { part } = resource;
    const contents = new Uint32Array(await new Readback(device, bufferOf(resource)).read());
    for (let row = 0; row < 4 * part.experts * part.quads; row++) {
      const inExpert = (4 * part.firstQuad + row) % (4 * quadsOf(weight.rows));
      if (inExpert < weight.rows) rows.push(decodeRow(part, contents, row));
    }
  }
  return { format: resources[0].part.format, parts: resources.length, rows };
}

export async function storedValues({ source, checkpoint }: Files, name: string): Promise<Float32Array> {
  const { file, start, end, dtype, shape } = checkpoint.get(name);
  const words = new Uint32Array(Math.ceil((end - start) / 4));
  new Uint8Array(words.buffer).set(await source.readRange(file, start, end));
  const length = shape.reduce((product, size) => product * size, 1);
  return Float32Array.from({ length }, (_, index) => DECODERS[dtype.toLowerCase()].value(words, index));
}
