import type { Launch, Step } from "../../kernels/launch.ts";
import { type Resource, STEP } from "../../kernels/resources.ts";
import { ropeAngles } from "../../kernels/rotate/rotate.ts";
import { type Device, Usage } from "../gpu/device.ts";
import { type BoundShader, Pipelines } from "../gpu/pipelines.ts";

/** A launch with its pipeline and its bind group, both made once. */
export type Dispatch = Launch & BoundShader;

/** Owns the buffers that launches name, and binds launches to them. */
export class Executor {
  readonly device: Device;
  readonly pipelines: Pipelines;
  readonly #buffers = new Map<string, GPUBuffer>();

  constructor(device: Device) {
    this.device = device;
    this.pipelines = new Pipelines(device);
  }

  /** The resource's buffer, made on first use. Weights are the loader's to fill. */
  bufferOf = (resource: Resource): GPUBuffer => {
    const { kind, name, bytes } = resource;
    let buffer = this.#buffers.get(name);
    if (!buffer) {
      const usage =
        Usage.storage | Usage.copySource | Usage.copyTarget | (kind === "state" ? Usage.uniform : 0);
      buffer = this.device.createBuffer(kind === "rope" ? kind : name, bytes, usage);
      this.#buffers.set(name, buffer);
      if (resource.kind === "rope") this.write(resource, ropeAngles(resource.rope, resource.positions));
    }
    return buffer;
  };

  /** Takes effect after all that was submitted so far. */
  write(resource: Resource, contents: ArrayBufferView<ArrayBuffer>): void {
    this.device.handle.queue.writeBuffer(this.bufferOf(resource), 0, contents);
  }

  writeStep({ position, tokens }: Step): void {
    this.write(STEP, Uint32Array.of(position, tokens));
  }

  bind(launches: readonly Launch[]): Promise<Dispatch[]> {
    return Promise.all(
      launches.map(async (launch) => {
        const buffers = new Map<string, GPUBuffer>();
        for (const [name, resource] of Object.entries(launch.bindings)) {
          if (resource) buffers.set(name, this.bufferOf(resource));
        }
        return { ...launch, ...(await this.pipelines.bind(launch.name, launch.shader, buffers)) };
      }),
    );
  }
}

/** One compute pass that runs the dispatches once for each step. */
export function recordPass(
  encoder: GPUCommandEncoder,
  dispatches: readonly Dispatch[],
  steps: readonly Step[],
  descriptor?: GPUComputePassDescriptor,
): void {
  const pass = encoder.beginComputePass(descriptor);
  for (const step of steps) {
    for (const { pipeline, bindGroup, grid } of dispatches) {
      const [x, y, z] = grid(step);
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, bindGroup);
      pass.dispatchWorkgroups(x, y, z);
    }
  }
  pass.end();
}
