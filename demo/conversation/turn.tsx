/** One question with its reasoning, its answer and the figures of that answer. */

import { useSignal } from "@preact/signals";
import { RefreshCw } from "lucide-preact";
import { useMemo } from "preact/hooks";
import type { Figures, Turn } from "../chats/chat.ts";
import { loaded } from "../loading/session.ts";
import { CodeBlock } from "../markdown/code-block.tsx";
import { Markdown } from "../markdown/markdown.tsx";
import { CopyButton, IconButton } from "../ui/buttons.tsx";
import { count, formatDuration, formatNumber, listed } from "../wording.ts";
import { Question } from "./question.tsx";
import { ask, replying } from "./reply.ts";

interface Props {
  turn: Turn;
  position: number;
  isLast: boolean;
  /** Its reply is streaming in this tab. */
  isLive: boolean;
}

const ENDINGS: Record<Turn["ending"], string> = {
  complete: "",
  length: "Cut at the token limit",
  stopped: "Stopped",
  failed: "Failed",
  unfinished: "Unfinished",
};

export function TurnView({ turn, position, isLast, isLive }: Props) {
  // Of all the turns, a frame changes only the last.
  return useMemo(() => {
    const { question, reasoning, answer, error, figures } = turn;
    return (
      <article aria-busy={isLive}>
        <Question text={question} position={position} />
        {figures && figures.droppedMessages > 0 && (
          <p class="note dropped">
            To fit the context, the model did not see the oldest {count(figures.droppedMessages, "message")}.
          </p>
        )}
        {reasoning && <Reasoning text={reasoning} isLive={isLive && !answer} />}
        <div class="reply">
          {turn.isJson && answer ? <CodeBlock code={answer} language="json" /> : <Markdown text={answer} />}
        </div>
        {error && <p class="callout bad">{error}</p>}
        <footer>
          {isLive ? (
            <span class="dot good pulsing" />
          ) : (
            <Closing turn={turn} position={position} isLast={isLast} />
          )}
        </footer>
      </article>
    );
  }, [turn, isLast, isLive]);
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
      {isOpen.value && <Markdown text={text} />}
    </details>
  );
}

function Closing({ turn, position, isLast }: Omit<Props, "isLive">) {
  const { question, answer, model, ending, figures } = turn;
  const isFull = ending === "length" && figures && figures.contextTokens >= figures.contextLength;
  const facts = [
    isFull ? "Cut: the context is full" : ENDINGS[ending],
    ...(figures ? describe(figures) : []),
  ];
  return (
    <>
      {answer && <CopyButton label="Copy answer" text={answer} />}
      {isLast && (
        <IconButton
          label="Regenerate"
          icon={RefreshCw}
          disabled={!loaded.value || replying.value !== undefined}
          onClick={() => ask(question, position)}
        />
      )}
      <p class="figures note" title={`Answered by ${model}`}>
        {listed(facts)}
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
