/** A failure in a visitor's words. It is plain data, since a failed reply is stored with its fault. */

import { type ErrorCode, ShaderLMError } from "shaderlm";
import { withoutSecrets } from "../loading/address.ts";
import { accessToken, type Choice, hubModelOf } from "../loading/choice.ts";
import { settings } from "../settings/settings.ts";
import { messageOf } from "../wording.ts";

export interface Fault {
  /** What happened, and what to do. */
  text: string;
  /** The engine's error code. */
  code?: string;
  /** The `ControlName` of the control that fixes it. */
  control?: string;
  /** The engine's own message, which is for programmers. */
  detail?: string;
}

/** These names are stored with failed replies, so none may change. */
export type ControlName =
  | "model"
  | "source"
  | "folder"
  | "publicHub"
  | "accessToken"
  | "contextLength"
  | "kernels"
  | "systemPrompt"
  | "schema"
  | "pictureDetail"
  | "speechModel"
  | "spokenLanguage"
  | "reload";

export type Advice = [text: string, control?: ControlName];

const DAMAGED: Advice = [
  "One of this model's files is damaged or incomplete. Try again, or choose another copy of the model.",
  "model",
];
const UNSUPPORTED: Advice = ["This kind of model cannot run here yet. Choose another.", "model"];

const ADVICE: Record<ErrorCode, Advice> = {
  "no-webgpu": [
    "The browser gave this page no GPU. Switch on graphics acceleration in its settings, then restart it.",
  ],
  "invalid-option": [
    "That is not a model's id or address. An id looks like owner/name, and an address starts with https://.",
    "source",
  ],
  "invalid-request": ["The model could not take this message. Reword it, or start a new chat."],
  // Without a token, the Hub answers alike for a model that is private and for one that does not exist.
  "model-not-found": [
    "No model with safetensors or GGUF weights was found there. Check the spelling. " +
      "If it is private or gated, add your access token under Options.",
    "source",
  ],
  "access-denied": [
    "This model is not open to everyone. Accept its terms on its Hub page, then add your access token.",
    "accessToken",
  ],
  "download-failed": [
    "The model could not be downloaded. Check your connection and try again: what has arrived is kept.",
  ],
  "cache-failed": ["The browser's storage could not be used. Reload the page, or free some disk space."],
  "invalid-file": DAMAGED,
  "invalid-config": DAMAGED,
  "missing-tensor": DAMAGED,
  "invalid-tensor": [
    "This model's weights are in a form that cannot run here. Choose another copy.",
    "model",
  ],
  "unsupported-architecture": UNSUPPORTED,
  "unsupported-config": UNSUPPORTED,
  "invalid-graph": UNSUPPORTED,
  "template-failed": [
    "This model refused the conversation. Start a new chat, or choose another model.",
    "model",
  ],
  "context-overflow": [
    "This does not fit the context. Shorten it, or raise the context length.",
    "contextLength",
  ],
  "out-of-memory": [
    "The GPU has too little memory for this. Use a shorter context, 4-bit quantization or a smaller model, " +
      "or close other tabs.",
    "contextLength",
  ],
  "gpu-error": ["The GPU made an error. If it happens again, switch to the portable kernels.", "kernels"],
  "device-lost": ["The GPU was reset, as can happen after sleep. Try again: the model reloads by itself."],
  "worker-failed": ["The model stopped running, perhaps for lack of memory. Load it again.", "reload"],
  disposed: ["The model was unloaded meanwhile. Try again."],
};

/** Overrides `ADVICE` for a failed load. */
const AT_LOAD: Partial<Record<ErrorCode, Advice>> = {
  "template-failed": ["This model's chat template cannot be used. Choose another model.", "model"],
  // The engine has already tried the portable kernels.
  "gpu-error": ["This GPU could not run the model. Update the browser and the graphics driver."],
  "device-lost": ["The GPU was reset during the load. Try again, or choose a smaller model.", "model"],
  "worker-failed": [
    "The load stopped, perhaps for lack of memory. Try again, or choose a smaller model.",
    "model",
  ],
};

const SEEING_PART = "The part of this model that sees pictures";
const CANNOT_SEE: Advice = [
  `${SEEING_PART} is missing, damaged or of a kind that cannot run here. Choose another model, or start a chat without pictures.`,
  "model",
];

/** Overrides `ADVICE` for a request with pictures. Only the image encoder reads model files after the load. */
const WITH_PICTURES: Partial<Record<ErrorCode, Advice>> = {
  "download-failed": [
    `${SEEING_PART} could not be downloaded. It is fetched at the first picture: check your connection and try again.`,
  ],
  "access-denied": [
    `${SEEING_PART} could not be downloaded: the host refuses access. Load the model again with a valid token or address.`,
    "model",
  ],
  "model-not-found": CANNOT_SEE,
  "invalid-file": CANNOT_SEE,
  "invalid-config": CANNOT_SEE,
  "missing-tensor": CANNOT_SEE,
  "invalid-tensor": CANNOT_SEE,
  "unsupported-architecture": CANNOT_SEE,
  "unsupported-config": CANNOT_SEE,
  "context-overflow": [
    "This does not fit the context with its pictures. Send fewer, lower their detail, or raise the context length.",
    "pictureDetail",
  ],
  "out-of-memory": [
    "The GPU has too little memory to look at pictures. Use a shorter context or a smaller model, or close other tabs.",
    "contextLength",
  ],
};

export function explainRefusedPicture(error: unknown, name: string): Fault {
  const remedy = "Edit the question to remove it, or attach it as a JPEG or PNG.";
  return faultOf(error, [`The model could not open the picture ${name}. ${remedy}`]);
}

/** Explains a failed reply to a request that had pictures. */
export function explainWithPictures(error: unknown): Fault {
  const advice = error instanceof ShaderLMError && WITH_PICTURES[error.code];
  return advice ? faultOf(error, advice) : explain(error);
}

/** Explains a failed reply, or any other error that is not a load's. */
export function explain(error: unknown): Fault {
  if (!(error instanceof ShaderLMError)) return faultOf(error, ["Something went wrong. Try again."]);
  const { code, message } = error;
  // Of all that the page puts in a request, only the schema is not checked at its field.
  if (code === "invalid-request" && /schema|response_format/.test(message)) {
    return faultOf(error, [
      "The JSON schema in the settings cannot be used. Correct or remove it.",
      "schema",
    ]);
  }
  if (code === "template-failed" && settings.value.systemPrompt.trim()) {
    const text = "This model refused the conversation. Some take no system prompt, so try without yours.";
    return faultOf(error, [text, "systemPrompt"]);
  }
  return faultOf(error, ADVICE[code]);
}

export function explainLoad(error: unknown, choice: Choice): Fault {
  if (!(error instanceof ShaderLMError)) return explain(error);
  // Only the engine's message names the refused tensor type, the missing split or the available tags.
  if (isAboutGguf(error, choice)) return { text: withoutSecrets(error.message), code: error.code };
  const advice = choice.files ? adviceOnFiles(error) : adviceOnHost(error, choice);
  return faultOf(error, advice ?? AT_LOAD[error.code] ?? ADVICE[error.code]);
}

function isAboutGguf({ code, message }: ShaderLMError, { tag }: Choice): boolean {
  if (code === "model-not-found") return /GGUF model|is split into|does not list its files/.test(message);
  const isRefusal = code === "invalid-tensor" || code.startsWith("unsupported-");
  return isRefusal && (tag !== undefined || /\.gguf\b|GGUF/.test(message));
}

function adviceOnFiles({ code, message }: ShaderLMError): Advice | undefined {
  if (code === "invalid-option" && message.includes("several models"))
    return ["This folder holds several models. Open the folder of one of them.", "folder"];
  if (code === "model-not-found" || code === "access-denied" || message.includes("not a GGUF file"))
    return [
      "No model could be read there. Open a folder with config.json and safetensors weights, or a GGUF file.",
      "folder",
    ];
  return undefined;
}

function adviceOnHost({ code, message }: ShaderLMError, choice: Choice): Advice | undefined {
  if (code === "invalid-option" && message.startsWith("hubUrl")) {
    const text = "The mirror in this page's link is not an address. After ?hub= it must start with https://.";
    return [text, "publicHub"];
  }
  // The token is sent to the Hub alone.
  const isOnHub = hubModelOf(choice) !== undefined;
  const mayBeToken =
    code === "access-denied" || (code === "invalid-option" && message.startsWith("accessToken"));
  if (mayBeToken && isOnHub && accessToken.value.trim()) {
    const text =
      "Your access token does not open this model. Check it, and accept the model's terms on its Hub page.";
    return [text, "accessToken"];
  }
  const checkAddress = "Check its address: a signed one may have expired.";
  if (code === "access-denied" && message.includes("refuses access"))
    return [`The host refuses access to this model. ${checkAddress}`, "source"];
  if (code === "model-not-found" && !isOnHub)
    return [`No model with safetensors or GGUF weights was found there. ${checkAddress}`, "source"];
  return undefined;
}

export function faultOf(error: unknown, [text, control]: Advice): Fault {
  return {
    text,
    ...(error instanceof ShaderLMError && { code: error.code }),
    ...(control && { control }),
    detail: withoutSecrets(messageOf(error)),
  };
}
