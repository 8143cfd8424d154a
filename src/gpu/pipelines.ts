import { type ComposedShader, compose, type Fragment, fetchFragments, type Shader } from "./compose.ts";
import type { Device } from "./device.ts";

const COMPUTE_STAGE = 4;

/** A shader with its buffers, ready to dispatch. */
export interface BoundShader {
  readonly pipeline: GPUComputePipeline;
  readonly bindGroup: GPUBindGroup;
}

/** Binds a compiled shader without waiting, so that no buffer can be replaced meanwhile. Call it inside `checked`. */
export type Binder = (bufferNamed: (name: string) => GPUBuffer) => BoundShader;

interface CompiledShader extends Pick<ComposedShader, "bindings"> {
  readonly layout: GPUBindGroupLayout;
  readonly pipeline: GPUComputePipeline;
}

/** Compiles each distinct shader once, so that identical layers share their pipelines. */
export class Pipelines {
  readonly #device: Device;
  readonly #compiled = new Map<string, Promise<CompiledShader>>();
  readonly #fragmentIds = new Map<Fragment, number>();

  constructor(device: Device) {
    this.#device = device;
  }

  async bind(label: string, shader: Shader, buffers: ReadonlyMap<string, GPUBuffer>): Promise<BoundShader> {
    const binder = await this.binderOf(label, shader, [...buffers.keys()]);
    return this.#device.checked(() => binder((name) => buffers.get(name) as GPUBuffer));
  }

  /** Compiles a shader for the buffers of these names. */
  async binderOf(label: string, shader: Shader, names: readonly string[]): Promise<Binder> {
    const key = JSON.stringify([shader.fragments.map((each) => this.#idOf(each)), shader.constants, names]);
    const compiled = this.#compiled.get(key) ?? this.#compile(label, shader, new Set(names));
    this.#compiled.set(key, compiled);
    const { pipeline, layout, bindings } = await compiled;
    return (bufferNamed) => {
      const entries = bindings.map(({ name }, binding) => ({
        binding,
        resource: { buffer: bufferNamed(name) },
      }));
      return { pipeline, bindGroup: this.#device.handle.createBindGroup({ label, layout, entries }) };
    };
  }

  async #compile(label: string, shader: Shader, bound: ReadonlySet<string>): Promise<CompiledShader> {
    const { code, bindings } = compose(await fetchFragments(shader), bound);
    const { handle } = this.#device;
    return this.#device.checked(async () => {
      const layout = handle.createBindGroupLayout({
        entries: bindings.map(({ type }, binding) => ({
          binding,
          visibility: COMPUTE_STAGE,
          buffer: { type },
        })),
      });
      const pipeline = await handle.createComputePipelineAsync({
        label,
        layout: handle.createPipelineLayout({ bindGroupLayouts: [layout] }),
        compute: { module: handle.createShaderModule({ label, code }) },
      });
      return { pipeline, layout, bindings };
    });
  }

  #idOf(fragment: Fragment): number {
    const id = this.#fragmentIds.get(fragment) ?? this.#fragmentIds.size;
    this.#fragmentIds.set(fragment, id);
    return id;
  }
}
