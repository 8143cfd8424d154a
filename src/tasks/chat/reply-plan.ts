import type { ReplyRules } from "../../protocol/backend.ts";
import { findReasoningStyle, type ReplyStart } from "../../text/reply/reasoning.ts";
import { chooseTemplate } from "./prompt.ts";
import type { ChatModel, ReplyPlan } from "./types.ts";

let structured: typeof import("./structured-reply.ts");

const isStructured = ({ tools, schema }: ReplyRules) => tools.length > 0 || !!schema;

/** Fails if the rules cannot be kept. It also fetches the code for them, so it must come before `planReply`. */
export async function checkRules(model: ChatModel, rules: ReplyRules, start?: ReplyStart): Promise<void> {
  if (isStructured(rules)) structured ??= await import("./structured-reply.ts");
  planReply(model, rules, start).constrain?.(new Set());
}

/** Synchronous, so that no request loses its place in the queue. */
export function planReply(model: ChatModel, rules?: ReplyRules, start?: ReplyStart): ReplyPlan {
  if (!rules) return { format: { continuesText: true } };
  const format = {
    reasoning: findReasoningStyle(chooseTemplate(model, rules).source, model.controls),
    ...start,
  };
  return isStructured(rules) ? structured.planStructuredReply(model, rules, format) : { format };
}
