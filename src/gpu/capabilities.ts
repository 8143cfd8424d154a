/** The facts about a device that kernels are chosen by. */
import type { MatrixShape } from "./subgroup-matrix.ts";

export interface Capabilities {
  readonly subgroups?: { readonly minSize: number; readonly maxSize: number };
  /** `dot4I8Packed` is one instruction. */
  readonly int8Dot: boolean;
  /** The `shader-f16` feature, on a GPU that is trusted to keep subnormals, as small attention weights need. */
  readonly f16?: boolean;
  readonly matrix?: MatrixShape;
  /** A CPU stands in for the GPU: barriers are expensive and there are few cores to fill. */
  readonly software: boolean;
  /** How many workgroups keep the GPU busy. Smaller problems are split until they have about as many. */
  readonly busyWorkgroups: number;
  readonly maxBindingBytes: number;
  readonly maxWorkgroupBytes: number;
}

/** Workgroup memory is cut to WebGPU's default too, since a higher limit selects other kernels. */
export const NO_OPTIONAL_FEATURES = {
  subgroups: undefined,
  int8Dot: false,
  f16: undefined,
  matrix: undefined,
  maxWorkgroupBytes: 16_384,
};

const MATRIX_FEATURE = "chromium-experimental-subgroup-matrix";

/** The optional features and raised limits that our kernels can use, as far as the adapter has them. */
export function bestDescriptor(adapter: GPUAdapter): GPUDeviceDescriptor {
  const { maxBufferSize, maxStorageBufferBindingSize, maxComputeWorkgroupStorageSize } = adapter.limits;
  return {
    requiredFeatures: [MATRIX_FEATURE, "shader-f16", "subgroups"].filter((name) =>
      adapter.features.has(name),
    ) as GPUFeatureName[],
    requiredLimits: { maxBufferSize, maxStorageBufferBindingSize, maxComputeWorkgroupStorageSize },
  };
}

/** What a device offers with no optional feature. */
export function portableCapabilities(adapter: GPUAdapter, { limits }: GPUDevice): Capabilities {
  return {
    ...NO_OPTIONAL_FEATURES,
    software: adapter.info.isFallbackAdapter,
    busyWorkgroups: adapter.info.isFallbackAdapter ? 1 : 512,
    maxBindingBytes: Math.min(limits.maxStorageBufferBindingSize, limits.maxBufferSize),
    maxWorkgroupBytes: limits.maxComputeWorkgroupStorageSize,
  };
}

export async function bestCapabilities(
  gpu: GPU,
  adapter: GPUAdapter,
  device: GPUDevice,
): Promise<Capabilities> {
  const { info } = adapter;
  const language = gpu.wgslLanguageFeatures;
  const hasSubgroups = device.features.has("subgroups") && language.has("subgroup_id");
  const hasMatrices = hasSubgroups && device.features.has(MATRIX_FEATURE);
  return {
    ...portableCapabilities(adapter, device),
    subgroups: hasSubgroups ? { minSize: info.subgroupMinSize, maxSize: info.subgroupMaxSize } : undefined,
    // Apple's GPUs emulate DP4a, which is slower than plain floats. A GPU with no vendor name may be Apple's.
    int8Dot: language.has("packed_4x8_integer_dot_product") && !["apple", ""].includes(info.vendor),
    // Vulkan lets a GPU flush f16 subnormals to zero, and no mobile GPU has been checked for that.
    f16: device.features.has("shader-f16") && !/qualcomm|arm|img/.test(info.vendor),
    matrix: hasMatrices ? await (await import("./matrix-probe.ts")).findMatrix(info, device) : undefined,
  };
}
