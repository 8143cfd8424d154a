/** The types of loading, of errors and of the engine itself. */
import {
  type CachedModel,
  createEngine,
  deleteCachedModel,
  type Engine,
  type EngineInfo,
  type EngineOptions,
  type EngineProfile,
  type ErrorCode,
  inspectModel,
  type ListCachedOptions,
  type LoadProgress,
  type LoadWarning,
  listCachedModels,
  type ModelInspection,
  type ModelSource,
  ShaderLMError,
  type SupportedModel,
  type UnsupportedModel,
} from "shaderlm";
import type { Architecture } from "shaderlm/graph";
import { some } from "./some.ts";

const source: ModelSource = some<
  string | Iterable<File> | ArrayLike<File> | FileList | FileSystemDirectoryHandle
>();
const options: EngineOptions<{ size: number }> = {
  quantization: some<"auto" | "none" | "q8" | "q4">(),
  kvQuantization: some<"none" | "q8">(),
  contextLength: some<number>(),
  onProgress: some<(progress: LoadProgress) => void>(),
  onWarning: some<(warning: LoadWarning) => void>(),
  signal: some<AbortSignal>(),
  revision: some<string>(),
  hubUrl: some<string>(),
  accessToken: some<string>(),
  cache: some<boolean>(),
  worker: some<boolean>(),
  kernels: some<"auto" | "portable">(),
  maxMemoryBytes: some<number>(),
  architecture: some<Architecture<{ size: number }>>(),
};
const noOptions: EngineOptions = {};
const engine: Engine = await createEngine<{ size: number }>(source, options);
await createEngine(source, noOptions);
await createEngine(source, { worker: true });
await createEngine(source);

some<LoadProgress>() satisfies {
  phase: string;
  loadedBytes: number;
  totalBytes: number;
  cachedBytes: number;
};
some<"weights" | "preparing">() satisfies LoadProgress["phase"];

await inspectModel(source);
const inspection: ModelInspection = await inspectModel<{ size: number }>(source, options);
if (inspection.supported) inspection satisfies SupportedModel;
else inspection satisfies UnsupportedModel;
some<SupportedModel>() satisfies {
  supported: true;
  architecture: string;
  contextLength: number;
  weightFormat: string;
  downloadBytes: number;
  cachedBytes: number;
  gpuBytes: number;
};
some<UnsupportedModel>() satisfies { supported: false; code: ErrorCode; reason: string };

const listOptions: ListCachedOptions = { unfinished: some<boolean>() };
(await listCachedModels(listOptions)) satisfies CachedModel[];
await listCachedModels({});
const cached = some<CachedModel>();
cached satisfies { id: string; bytes: number; complete: boolean };
[cached.revision, cached.hubUrl] satisfies (string | undefined)[];
deleteCachedModel(some<string>()) satisfies Promise<void>;

type ReleasedErrorCode =
  | "no-webgpu"
  | "invalid-option"
  | "invalid-request"
  | "model-not-found"
  | "access-denied"
  | "download-failed"
  | "cache-failed"
  | "invalid-file"
  | "invalid-config"
  | "unsupported-architecture"
  | "unsupported-config"
  | "missing-tensor"
  | "invalid-tensor"
  | "invalid-graph"
  | "template-failed"
  | "context-overflow"
  | "out-of-memory"
  | "gpu-error"
  | "device-lost"
  | "worker-failed"
  | "disposed";
type ReleasedWarningCode =
  "cache-unavailable" | "offline" | "rate-limited" | "kernel-fallback" | "worker-fallback";
some<ReleasedErrorCode>() satisfies ErrorCode & ShaderLMError["code"] & UnsupportedModel["code"];
some<ErrorCode>() satisfies string;
new ShaderLMError(some<ErrorCode>(), some<string>()) satisfies Error & {
  name: "ShaderLMError";
  code: ErrorCode;
};
some<ReleasedWarningCode>() satisfies LoadWarning["code"];
some<LoadWarning>() satisfies { code: string; message: string };

engine.info satisfies EngineInfo;
some<EngineInfo>() satisfies {
  architecture: string;
  contextLength: number;
  vocabularySize: number;
  weightFormat: string;
  gpuBytes: number;
  weightBytes: number;
  cacheBytes: number;
  adapter: { vendor: string; architecture: string; device: string; description: string };
  kernelTier: string;
};
some<"portable" | "int8" | "subgroup-matrix">() satisfies EngineInfo["kernelTier"];

interface ProgramProfile {
  tokens: number;
  ms: number;
  dispatches: number;
  kernels: { name: string; dispatches: number; ms: number; bytes: number; flops: number }[];
}
engine.profile({ signal: some<AbortSignal | null>() }) satisfies Promise<EngineProfile>;
engine.profile({});
some<EngineProfile>() satisfies { prefill: ProgramProfile; decode: ProgramProfile };

engine.fetch satisfies (input: string | URL | Request, init?: RequestInit) => Promise<Response>;
engine.logits(some<ArrayLike<number>>()) satisfies Promise<Float32Array>;
engine.tokenize(some<string>()) satisfies Promise<number[]>;
engine.detokenize(some<ArrayLike<number>>()) satisfies Promise<string>;
engine.dispose() satisfies Promise<void>;
