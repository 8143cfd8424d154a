/** The task of a language model: chat, text completions and logits. */
import type { Runner } from "../../generation/runner.ts";
import { type GenerationStage, generationStages } from "../../generation/stages.ts";
import type { TokenGenerator } from "../../generation/types.ts";
import type { EncodedPrompt, Prompt } from "../../protocol/backend.ts";
import type { Capability } from "../../runtime/info.ts";
import type { Turns } from "../../runtime/turns.ts";
import type { TextFiles } from "../../text/files.ts";
import { readTemplates } from "../../text/load.ts";
import { marksReasoning } from "../../text/reply/reasoning.ts";
import { findSyntaxName } from "../../text/tools/detect.ts";
import { chooseContextLength, type Handlers, type Model, type Task } from "../task.ts";
import { generate } from "./generate.ts";
import { loadGenerationConfig } from "./generation-config.ts";
import type { ImageChat } from "./images/chat.ts";
import { checkLength, encodePrompt } from "./prompt.ts";
import { checkRules } from "./reply-plan.ts";
import type { ChatModel } from "./types.ts";

const DEFAULT_CONTEXT_LENGTH = 4096;
/** The architectures of models/vision.ts, and the names under which checkpoints keep their image encoders. */
export const SEEING_FAMILIES = /^(idefics3|smolvlm|gemma[34]|qwen3_(5|vl)(_moe)?)$/;
const ENCODER_TENSOR = /vision_(model|tower)\.|visual\./;

export async function chatTask(model: Model): Promise<Task<GenerationStage, Runner>> {
  const { source, files, checkpoint } = model;
  const { architecture, maxPositions, operations, output: logits } = model.trace(checkpoint);
  const contextLength = chooseContextLength(model, { usual: DEFAULT_CONTEXT_LENGTH, most: maxPositions });
  const vocabularySize = logits.width;
  const capabilities = await readCapabilities(files);
  const sees =
    capabilities.includes("chat") &&
    (model.projector?.isSupported ??
      (SEEING_FAMILIES.test(architecture) &&
        [...checkpoint.keys()].some((name) => ENCODER_TENSOR.test(name))));
  if (sees) capabilities.push("images");
  return {
    description: "a model that generates text",
    architecture,
    capabilities,
    vocabularySize,
    weights: { source, checkpoint },
    ...generationStages({ operations, logits }, contextLength),
    planVision: sees
      ? async () => (await import("./images/chat.ts")).planVision({ model, operations, contextLength })
      : undefined,
    async createHandlers({ text, ...turns }) {
      const generationConfig = await loadGenerationConfig(files);
      const chat = { ...text, contextLength, vocabularySize, generationConfig };
      let images: ImageChat | undefined;
      return chatHandlers(chat, turns, async () => {
        const { ImageChat } = await import("./images/chat.ts");
        images ??= new ImageChat({ ...turns, model, chat, operations, sees });
        return images;
      });
    },
  };
}

async function readCapabilities(files: TextFiles): Promise<Capability[]> {
  const { source, toolSource = "" } = await readTemplates(files);
  if (source === undefined) return ["completions"];
  const capabilities: Capability[] = ["chat", "completions"];
  if (findSyntaxName(toolSource)) capabilities.push("tools");
  if (marksReasoning(source)) capabilities.push("reasoning");
  return capabilities;
}

async function encode(model: ChatModel, prompt: Prompt): Promise<EncodedPrompt> {
  const encoded = await encodePrompt(model, prompt);
  // A bad schema rejects the request itself, not its stream.
  if (prompt.kind === "chat") await checkRules(model, prompt.rules, encoded.start);
  return encoded;
}

export function chatHandlers(
  model: ChatModel,
  { inTurn, inSharedTurn }: Turns<TokenGenerator>,
  openImages: () => Promise<ImageChat>,
): Handlers {
  return {
    encodePrompt: async (prompt, { signal }) =>
      "images" in prompt
        ? (await openImages()).encodePrompt(prompt, { encode, signal })
        : encode(model, prompt),
    async generate(request, context) {
      const turn = request.prompt.images ? (await openImages()).turnFor(request.prompt) : inSharedTurn;
      return generate(model, request, { ...context, inSharedTurn: turn });
    },
    loadVision: async (_, { signal }) => (await openImages()).load(signal),
    async logits(ids, { signal }) {
      checkLength(ids.length, model.contextLength, { replyTokens: 0 });
      return inSharedTurn((generator) => generator.logits(ids, signal), signal);
    },
    profile: (_, { signal }) => inTurn((generator) => generator.profile(signal), signal),
  };
}
