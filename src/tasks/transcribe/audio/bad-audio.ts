import { ShaderLMError } from "../../../error.ts";

/** `problem` is a sentence that lacks its subject, the request's field. */
export const badAudio = (problem: string, options?: ErrorOptions) =>
  new ShaderLMError("invalid-request", `"file" ${problem}`, options);

export const CONVERSION_ADVICE = "Convert it with: ffmpeg -i FILE -ar 16000 -ac 1 out.wav";
