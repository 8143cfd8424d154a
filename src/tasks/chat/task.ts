/** The task of a language model: chat, text completions and logits. */
import { type GenerationStage, generationStages } from "../../generation/stages.ts";
import type { TokenGenerator } from "../../generation/types.ts";
import type { Capability } from "../../runtime/info.ts";
import type { Turns } from "../../runtime/turns.ts";
import type { TextFiles } from "../../text/files.ts";
import { readTemplates } from "../../text/load.ts";
import { marksReasoning } from "../../text/reply/reasoning.ts";
import { findSyntaxName } from "../../text/tools/detect.ts";
import { chooseContextLength, type Handlers, type Model, type Task } from "../task.ts";
import { generate } from "./generate.ts";
import { loadGenerationConfig } from "./generation-config.ts";
import { checkLength, encodePrompt } from "./prompt.ts";
import { checkRules } from "./reply-plan.ts";
import type { ChatModel } from "./types.ts";

const DEFAULT_CONTEXT_LENGTH = 4096;

export async function chatTask(model: Model): Promise<Task<GenerationStage, TokenGenerator>> {
  const { source, files, checkpoint } = model;
  const { architecture, maxPositions, operations, output: logits } = model.trace(checkpoint);
  const contextLength = chooseContextLength(model, { usual: DEFAULT_CONTEXT_LENGTH, most: maxPositions });
  const vocabularySize = logits.width;
  return {
    description: "a model that generates text",
    architecture,
    capabilities: await readCapabilities(files),
    vocabularySize,
    weights: { source, checkpoint },
    ...generationStages({ operations, logits }, contextLength),
    async createHandlers({ text, ...turns }) {
      const generationConfig = await loadGenerationConfig(files);
      return chatHandlers({ ...text, contextLength, vocabularySize, generationConfig }, turns);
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

export function chatHandlers(model: ChatModel, { inTurn, inSharedTurn }: Turns<TokenGenerator>): Handlers {
  return {
    async encodePrompt(prompt) {
      const encoded = await encodePrompt(model, prompt);
      // A bad schema rejects the request itself, not its stream.
      if (prompt.kind === "chat") await checkRules(model, prompt.rules, encoded.start);
      return encoded;
    },
    generate: (request, context) => generate(model, request, { ...context, inSharedTurn }),
    async logits(ids, { signal }) {
      checkLength(ids.length, model.contextLength, { replyTokens: 0 });
      return inSharedTurn((generator) => generator.logits(ids, signal), signal);
    },
    profile: (_, { signal }) => inTurn((generator) => generator.profile(signal), signal),
  };
}
