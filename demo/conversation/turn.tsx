/** One question with its reasoning, its answer and the figures of that answer. */

import { useSignal } from "@preact/signals";
import { ChevronsRight, RefreshCw } from "lucide-preact";
import { useMemo } from "preact/hooks";
import { type Answer, type Figures, hasBegun } from "../chats/chat.ts";
import { describeEnding } from "../chats/ending.ts";
import type { Turn } from "../chats/versions.ts";
import { FaultCallout } from "../faults/fault-callout.tsx";
import { loaded } from "../loading/loaded.ts";
import { CodeBlock } from "../markdown/code-block.tsx";
import { Markdown } from "../markdown/markdown.tsx";
import { CopyButton, IconButton } from "../ui/buttons.tsx";
import { count, formatDuration, formatNumber, joinFacts } from "../wording.ts";
import { PictureWait } from "./picture-wait.tsx";
import { QuestionView } from "./question.tsx";
import { answerAgain, continueAnswer } from "./reply.ts";
import { VersionArrows } from "./version-arrows.tsx";

/** Where a reply is streaming. */
export type Live = "here" | "elsewhere" | undefined;

interface Props extends Turn {
  /** From `versionsIn`, for the whole chat. */
  versions: Map<string | undefined, string[]>;
  isLast: boolean;
  live: Live;
}

export function TurnView({ question, answer, versions, isLast, live }: Props) {
  const questions = versions.get(question.parentId) ?? [];
  const answers = versions.get(answer.parentId) ?? [];
  // Memoized, since a streaming reply changes only the last turn.
  return useMemo(() => {
    const { text, reasoning, fault, figures, unseenPictures } = answer;
    return (
      <article aria-busy={live !== undefined}>
        <QuestionView question={question} versions={questions} />
        {figures && figures.droppedMessages > 0 && (
          <p class="note dropped">
            To fit the context, the model did not see the oldest {count(figures.droppedMessages, "message")}.
          </p>
        )}
        {typeof unseenPictures === "number" && (
          <p class="note unseen">The model did not see {count(unseenPictures, "picture")} of this chat.</p>
        )}
        {live === "here" && !hasBegun(answer) && <PictureWait question={question} />}
        {reasoning && <Reasoning text={reasoning} isLive={live !== undefined && !text} />}
        <div class="reply">
          {answer.isJson && text ? (
            <CodeBlock code={text} language="json" />
          ) : (
            <Markdown text={text} isLive={live !== undefined} />
          )}
        </div>
        {fault && <FaultCallout fault={fault}>{isLast && <TryAgain answer={answer} />}</FaultCallout>}
        <footer>
          {answers.length > 1 && <VersionArrows message={answer} versions={answers} />}
          {live ? <span class="dot good pulsing" /> : <AnswerActions answer={answer} isLast={isLast} />}
          {live === "elsewhere" && <p class="note">Replying in another tab</p>}
        </footer>
      </article>
    );
  }, [question, answer, questions.length, answers.length, isLast, live]);
}

function Reasoning({ text, isLive }: { text: string; isLive: boolean }) {
  const isOpen = useSignal(false);
  return (
    <details
      class="reasoning"
      onToggle={(event) => {
        isOpen.value = event.currentTarget.open;
      }}
    >
      <summary>{isLive ? "Thinking…" : "Reasoning"}</summary>
      {isOpen.value && <Markdown text={text} isLive={isLive} />}
    </details>
  );
}

/** Offered for an answer with no text. One that has some gets Continue instead. */
function TryAgain({ answer }: { answer: Answer }) {
  if (hasBegun(answer) || !loaded.value) return null;
  return (
    <button type="button" onClick={() => continueAnswer(answer)}>
      Try again
    </button>
  );
}

function AnswerActions({ answer, isLast }: { answer: Answer; isLast: boolean }) {
  const { text, model, ending, figures } = answer;
  return (
    <>
      {text && <CopyButton label="Copy answer" text={text} />}
      <IconButton
        label="Regenerate"
        icon={RefreshCw}
        disabled={!loaded.value}
        onClick={() => answerAgain(answer.parentId)}
      />
      {isLast && ending !== "complete" && hasBegun(answer) && (
        <button
          type="button"
          class="continue"
          disabled={!loaded.value}
          onClick={() => continueAnswer(answer)}
        >
          <ChevronsRight />
          Continue
        </button>
      )}
      <p class="figures note" title={`Answered by ${model}`}>
        {joinFacts([describeEnding(answer), ...(figures ? describe(figures) : [])])}
      </p>
    </>
  );
}

function describe({ tokensPerSecond, replyTokens, firstTokenMs, contextTokens, contextLength }: Figures) {
  return [
    tokensPerSecond > 0 ? `${formatNumber(tokensPerSecond)} tokens/s` : "",
    count(replyTokens, "token"),
    `first after ${formatDuration(firstTokenMs)}`,
    `context ${formatNumber(contextTokens)} of ${formatNumber(contextLength)}`,
  ];
}
