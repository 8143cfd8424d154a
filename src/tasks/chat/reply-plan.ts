/**
 * From a request's rules to how its reply is read and what it may be. A reply is constrained only if the
 * request needs it, since a constraint makes each token wait for the one before.
 */
import type { Constraint } from "../../generation/types.ts";
import type { ReplyRules } from "../../protocol/backend.ts";
import type { ReplyFormat } from "../../text/reply/reader.ts";
import { findReasoningStyle, type Thinking } from "../../text/reply/reasoning.ts";
import type { LoadedModel } from "./generate.ts";
import { chooseTemplate } from "./prompt.ts";

export interface ReplyPlan {
  format: ReplyFormat;
  /** One more token that ends the reply. */
  endToken?: number;
  /** Gives a new constraint for each choice. */
  constrain?(endTokens: ReadonlySet<number>): Constraint;
}

export async function planReply(
  loaded: LoadedModel,
  rules: ReplyRules | undefined,
  thinking: Thinking | undefined,
): Promise<ReplyPlan> {
  if (!rules) return { format: { continuesText: true } };
  const format = {
    reasoning: findReasoningStyle(chooseTemplate(loaded, rules).source, loaded.controls),
    thinking,
  };
  if (rules.tools.length === 0 && !rules.schema) return { format };
  return (await import("./structured-reply.ts")).planStructuredReply(loaded, rules, format);
}
