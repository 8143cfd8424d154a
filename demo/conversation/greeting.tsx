/** What a new chat shows: the model that is ready, and some questions to start with. */

import { setDraftPictures, useDraftPictures } from "../chats/drafts.ts";
import { titleOf } from "../loading/choice.ts";
import { loaded } from "../loading/loaded.ts";
import { isAttaching } from "../pictures/attach.ts";
import { formatBytes, formatNumber, joinFacts, nameOfGpu } from "../wording.ts";
import { ask } from "./reply.ts";

const OPENERS = [
  "Why is the sky blue?",
  "Write a Python function that finds primes",
  "Compare tea and coffee in a table",
];
const PICTURE_OPENERS = ["Describe what you see", "Read out the text"];

const NEW_CHAT = { chatId: "" };

export function Greeting() {
  const pictures = useDraftPictures(NEW_CHAT);
  function open(question: string) {
    ask(question, pictures);
    setDraftPictures(NEW_CHAT, []);
  }
  if (!loaded.value) return null;
  const { weightFormat, gpuBytes, contextLength, adapter } = loaded.value.engine.info;
  return (
    <div class="greeting">
      <h1>{titleOf(loaded.value.choice)} is ready.</h1>
      <p id="model-facts" class="note">
        {joinFacts([
          `${weightFormat} weights`,
          `${formatNumber(contextLength)} tokens of context`,
          formatBytes(gpuBytes),
        ])}{" "}
        on {nameOfGpu(adapter)}
      </p>
      <div class="openers">
        {(pictures.length > 0 ? PICTURE_OPENERS : OPENERS).map((question) => (
          <button
            key={question}
            type="button"
            disabled={isAttaching(NEW_CHAT)}
            onClick={() => open(question)}
          >
            {question}
          </button>
        ))}
      </div>
    </div>
  );
}
