/** Which kinds of `mmproj` file can be read, and which kind a text model takes. */
import { ShaderLMError } from "../../error.ts";
import type { Json } from "../../fields.ts";

/** By `clip.projector_type`. */
export type ProjectorType = "gemma3" | "idefics3";

/** The model that a projector must fit. */
export interface TextModel {
  readonly name: string;
  readonly path: string;
  readonly metadata: Json;
}

export function unsupportedProjector(name: string, kind: string): ShaderLMError {
  const message = `${name} is an image encoder (mmproj) ${kind}, and only those of SmolVLM, Idefics3 and Gemma 3 are read. For images, load the model's safetensors.`;
  return new ShaderLMError("unsupported-architecture", message);
}

export function idOfToken(metadata: Json, token: string): number | undefined {
  const tokens = metadata["tokenizer.ggml.tokens"];
  const id = Array.isArray(tokens) ? tokens.indexOf(token) : -1;
  return id < 0 ? undefined : id;
}

/** Idefics3's text model is a plain Llama, so only its vocabulary tells it from LLaVA's or Pixtral's. */
export function typeFor(metadata: Json): ProjectorType | undefined {
  const architecture = metadata["general.architecture"];
  const has = (token: string) => idOfToken(metadata, token) !== undefined;
  if (architecture === "gemma3") return "gemma3";
  return architecture === "llama" && has("<fake_token_around_image>") ? "idefics3" : undefined;
}
