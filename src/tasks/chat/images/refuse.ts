import type { ModelFiles } from "../../../checkpoint/types.ts";
import { type ErrorCode, ShaderLMError } from "../../../error.ts";

/** For a model without the capability "images". A GGUF `mmproj` file of another family gives its own reason. */
export async function refuseImages(
  { source, projector }: Pick<ModelFiles, "source" | "projector">,
  code: ErrorCode,
): Promise<never> {
  if (projector && !projector.isSupported) await projector.open();
  const remedy = `Use a model whose capabilities have "images", such as HuggingFaceTB/SmolVLM-256M-Instruct.`;
  throw new ShaderLMError(code, `${source.name} has no image encoder that can be used. ${remedy}`);
}
