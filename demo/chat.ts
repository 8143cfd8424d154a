/** The second screen: a conversation with a loaded model. */

import type { ChatCompletionRequest, ChatMessage, Engine } from "shaderlm";
import { find, showError } from "./dom.ts";
import { describeEngine, describeUsage } from "./figures.ts";
import { clearTranscript, showTurn } from "./transcript.ts";

const form = find("#chat-form", HTMLFormElement);
const input = find("#message", HTMLTextAreaElement);
const sendButton = find("#send", HTMLButtonElement);
const stopButton = find("#stop", HTMLButtonElement);
const newChatButton = find("#new-chat", HTMLButtonElement);
const errorText = find("#chat-error", HTMLElement);

/** Safari ends a composition before it reports the Enter that ended it, but marks that key with this code. */
const COMPOSITION_KEY_CODE = 229;

input.addEventListener("keydown", (event) => {
  const isComposing = event.isComposing || event.keyCode === COMPOSITION_KEY_CODE;
  if (event.key !== "Enter" || event.shiftKey || isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});

// The browser can point at a wrong setting only if it is in view.
form.addEventListener("invalid", () => find("#settings", HTMLElement).setAttribute("open", ""), true);

/** Takes over the chat screen. The function that it returns stops a reply that is under way. */
export function startChat(engine: Engine, name: string): () => void {
  let history: ChatMessage[] = [];
  let replying: AbortController | undefined;
  const stop = () => replying?.abort();

  function reset(): void {
    stop();
    history = [];
    clearTranscript();
    errorText.hidden = true;
    input.focus();
  }

  form.onsubmit = async (event) => {
    event.preventDefault();
    const question = input.value.trim();
    if (replying || !question) return;
    input.value = "";
    errorText.hidden = true;
    replying = new AbortController();
    setReplying(true);
    await takeTurn(engine, { history, question, signal: replying.signal });
    replying = undefined;
    setReplying(false);
  };
  stopButton.onclick = stop;
  newChatButton.onclick = reset;

  find("#model-name", HTMLElement).textContent = name;
  find("#model-facts", HTMLElement).textContent = describeEngine(engine.info);
  reset();
  return stop;
}

/** Streams a reply onto the page, and adds the question and whatever was answered to `history`. */
async function takeTurn(
  engine: Engine,
  { history, question, signal }: { history: ChatMessage[]; question: string; signal: AbortSignal },
): Promise<void> {
  const asked: ChatMessage = { role: "user", content: question };
  const turn = showTurn(question);
  let reply = "";
  let figures = "";
  let ending = "";
  try {
    const stream = await engine.chat.completions.create(
      { ...withSettings([...history, asked]), stream: true, stream_options: { include_usage: true } },
      { signal },
    );
    for await (const { choices, usage } of stream) {
      const text = choices[0]?.delta.content ?? "";
      reply += text;
      turn.append(text);
      if (choices[0]?.finish_reason === "length") ending = " · cut at the token limit";
      if (usage) figures = describeUsage(usage) + ending;
    }
  } catch (error) {
    if (!signal.aborted) showError(errorText, error);
    figures = signal.aborted ? "Stopped" : "Failed";
    if (!reply) {
      // Nothing came of the question, so it goes back to where it can be changed and sent again.
      turn.remove();
      input.value = [question, input.value].filter(Boolean).join("\n");
      return;
    }
  }
  turn.finish(figures);
  history.push(asked, { role: "assistant", content: reply });
}

function withSettings(messages: ChatMessage[]): ChatCompletionRequest {
  const systemPrompt = find("#system-prompt", HTMLInputElement).value.trim();
  const optionalNumber = ({ value, valueAsNumber }: HTMLInputElement) => (value ? valueAsNumber : null);
  return {
    messages: systemPrompt ? [{ role: "system", content: systemPrompt }, ...messages] : messages,
    temperature: optionalNumber(find("#temperature", HTMLInputElement)),
    max_tokens: optionalNumber(find("#max-tokens", HTMLInputElement)),
    // Qwen3 would otherwise open every reply with its reasoning. Other templates ignore this.
    chat_template_kwargs: { enable_thinking: false },
  };
}

function setReplying(isReplying: boolean): void {
  // The button with the focus is about to vanish.
  if (document.activeElement === sendButton || document.activeElement === stopButton) input.focus();
  sendButton.hidden = isReplying;
  stopButton.hidden = !isReplying;
}
