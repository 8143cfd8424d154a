/** Names the format of weights that are published under the same model names, but cannot be loaded. */
import { ShaderLMError } from "../error.ts";

const OTHER_FORMATS = [
  ["ONNX", /(^|\.)onnx$/i],
  ["PyTorch pickle", /^pytorch_model.*\.bin$|\.pth?$/],
] as const;

/** `names` are those of a folder with no safetensors weights. */
export function refuseOtherFormats(folder: string, names: readonly string[]): void {
  for (const [format, pattern] of OTHER_FORMATS) {
    const found = names.find((name) => pattern.test(name));
    if (!found) continue;
    const message = `${folder} holds ${format} weights (${found}). Only safetensors and GGUF weights can be loaded: use the repository that they were converted from, or convert them.`;
    throw new ShaderLMError("model-not-found", message);
  }
}
