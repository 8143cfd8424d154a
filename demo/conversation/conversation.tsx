/** The second screen: the open chat, and below it the box to write in. */

import { ArrowDown } from "lucide-preact";
import { useLayoutEffect } from "preact/hooks";
import type { Chat } from "../chats/chat.ts";
import { active } from "../chats/library.ts";
import { chosen, isPickerOpen, titleOf } from "../loading/choice.ts";
import { LoadButton } from "../loading/load-button.tsx";
import { LoadStatus } from "../loading/load-status.tsx";
import { load, loaded, loading } from "../loading/session.ts";
import { IconButton } from "../ui/buttons.tsx";
import { formatBytes, formatNumber, listed, nameOfGpu } from "../wording.ts";
import { Composer } from "./composer.tsx";
import { useFollow } from "./follow.ts";
import { ask, replying } from "./reply.ts";
import { TurnView } from "./turn.tsx";

const OPENERS = [
  "Why is the sky blue?",
  "Write a Python function that finds primes",
  "Compare tea and coffee in a table",
];

export function Conversation() {
  const { scroller, content, isFollowing, follow, onScroll } = useFollow();
  useLayoutEffect(follow, [active.value]);
  useLayoutEffect(() => {
    if (replying.value) follow();
  }, [replying.value]);
  return (
    <>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <div ref={scroller} class="scroller" tabIndex={0} onScroll={onScroll}>
        <div ref={content} class="column">
          {active.value ? <Transcript key={active.value} chat={active.value.chat} /> : <Greeting />}
        </div>
      </div>
      <div class="column dock">
        {!isFollowing.value && (
          <IconButton class="icon jump" label="Go to the end" icon={ArrowDown} onClick={follow} />
        )}
        {loaded.value ? <Composer /> : <LoadPrompt />}
      </div>
    </>
  );
}

function Transcript({ chat }: { chat: { value: Chat } }) {
  const { title, turns } = chat.value;
  const isReplying = replying.value?.entry.chat === chat;
  return (
    <div class="transcript">
      <h1 class="spoken">{title}</h1>
      {turns.map((turn, position) => {
        const isLast = position === turns.length - 1;
        return (
          <TurnView
            key={position}
            turn={turn}
            position={position}
            isLast={isLast}
            isLive={isLast && isReplying}
          />
        );
      })}
    </div>
  );
}

function Greeting() {
  if (!loaded.value) return null;
  const { weightFormat, gpuBytes, contextLength, adapter } = loaded.value.engine.info;
  return (
    <div class="greeting">
      <h1>{titleOf(loaded.value.choice)} is ready.</h1>
      <p id="model-facts" class="note">
        {listed([
          `${weightFormat} weights`,
          `${formatNumber(contextLength)} tokens of context`,
          formatBytes(gpuBytes),
        ])}{" "}
        on {nameOfGpu(adapter)}
      </p>
      <div class="openers">
        {OPENERS.map((question) => (
          <button
            key={question}
            type="button"
            disabled={replying.value !== undefined}
            onClick={() => ask(question)}
          >
            {question}
          </button>
        ))}
      </div>
    </div>
  );
}

/** A saved chat can be read with no model. This stands where the composer will be. */
function LoadPrompt() {
  return (
    <form
      class="load-prompt"
      onSubmit={(event) => {
        event.preventDefault();
        load(chosen.value);
      }}
    >
      <LoadStatus />
      {!loading.value && (
        <>
          <p>
            Go on with <strong>{titleOf(chosen.value)}</strong>
            {chosen.value.hubUrl && ` from ${chosen.value.hubUrl}`}?
          </p>
          <button
            type="button"
            onClick={() => {
              isPickerOpen.value = true;
            }}
          >
            Choose another
          </button>
          <LoadButton />
        </>
      )}
    </form>
  );
}
