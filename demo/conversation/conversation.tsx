/** The second screen: the open chat, and below it the box to write in. */

import { ArrowDown } from "lucide-preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { Chat } from "../chats/chat.ts";
import { active } from "../chats/library.ts";
import { activeId, destination, goTo } from "../chats/navigation.ts";
import { picturesIn, shownTurns, type Turn, versionsIn } from "../chats/versions.ts";
import { canSee, loaded } from "../loading/loaded.ts";
import { usePictureDrop } from "../pictures/drop.ts";
import { IconButton } from "../ui/buttons.tsx";
import { isTouch } from "../ui/input.ts";
import { Composer } from "./composer.tsx";
import { useFollow } from "./follow.ts";
import { Greeting } from "./greeting.tsx";
import { LoadPrompt } from "./load-prompt.tsx";
import { useIsLive } from "./other-tabs.ts";
import { shownReply } from "./reply.ts";
import { type Live, TurnView } from "./turn.tsx";

export function Conversation() {
  const chat = active.value?.chat.value;
  const turns = chat ? shownTurns(chat) : [];
  const isLiveElsewhere = useIsLive(activeId.value, shownReply.value ? undefined : turns.at(-1)?.answer);
  const live: Live = shownReply.value ? "here" : isLiveElsewhere ? "elsewhere" : undefined;
  const model = loaded.value;
  const hasPictures = picturesIn(turns).length > 0;
  const isDropping = usePictureDrop();

  const { scroller, content, isFollowing, follow, show, holdStill, onScroll } = useFollow();
  const dock = useRef<HTMLDivElement>(null);
  const focus = () => ((!isTouch() && dock.current?.querySelector("textarea")) || scroller.current)?.focus();
  useLayoutEffect(follow, [active.value]);
  useLayoutEffect(() => {
    if (!destination.value) return;
    const { messageId } = destination.value;
    destination.value = undefined;
    const position = turns.findIndex(({ question, answer }) =>
      [question.id, answer.id].includes(messageId ?? ""),
    );
    const article = content.current?.querySelectorAll("article")[position];
    if (article) show(article);
    else follow();
    focus();
  }, [destination.value]);
  // A model that comes back by itself must not take the focus from a search or an edit.
  useLayoutEffect(() => {
    if (model && !isTouch() && document.activeElement?.matches("body, main, .scroller")) focus();
  }, [model]);

  function holdArrowsStill({ target }: MouseEvent) {
    const arrows = target instanceof Element && target.closest(".versions");
    if (arrows) holdStill(arrows);
  }

  return (
    <>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <div ref={scroller} class="scroller" tabIndex={0} onScroll={onScroll}>
        <div ref={content} class="column" onClickCapture={holdArrowsStill}>
          {chat ? <Transcript key={active.value} chat={chat} turns={turns} live={live} /> : <Greeting />}
        </div>
      </div>
      <div ref={dock} class="column dock">
        {!isFollowing.value && (
          <IconButton class="icon jump" label="Go to the end" icon={ArrowDown} onClick={() => goTo()} />
        )}
        {model ? <Composer isWaiting={live !== undefined} hasPictures={hasPictures} /> : <LoadPrompt />}
      </div>
      {isDropping && canSee.value && <p class="drop-hint">Drop pictures to attach them</p>}
    </>
  );
}

function Transcript({ chat, turns, live }: { chat: Chat; turns: Turn[]; live: Live }) {
  // Messages are only appended, so the versions change only when their count does.
  const versions = useMemo(() => versionsIn(chat), [chat.messages.length]);
  return (
    <div class="transcript">
      <h1 class="spoken">{chat.title}</h1>
      {turns.map((turn, position) => {
        const isLast = position === turns.length - 1;
        // Keyed by position, so that the arrows keep the focus from one version to the next.
        return (
          <TurnView
            key={position}
            {...turn}
            versions={versions}
            isLast={isLast}
            live={isLast ? live : undefined}
          />
        );
      })}
    </div>
  );
}
