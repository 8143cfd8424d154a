import type { ReplyRules } from "../../protocol/backend.ts";
import { findReasoningStyle, type Thinking } from "../../text/reply/reasoning.ts";
import { chooseTemplate } from "./prompt.ts";
import type { ChatModel, ReplyPlan } from "./types.ts";

export async function planReply(
  model: ChatModel,
  rules: ReplyRules | undefined,
  thinking: Thinking | undefined,
): Promise<ReplyPlan> {
  if (!rules) return { format: { continuesText: true } };
  const format = {
    reasoning: findReasoningStyle(chooseTemplate(model, rules).source, model.controls),
    thinking,
  };
  if (rules.tools.length === 0 && !rules.schema) return { format };
  return (await import("./structured-reply.ts")).planStructuredReply(model, rules, format);
}
