/** A question, which can be edited into a new version of itself. */

import { Pencil } from "lucide-preact";
import type { Question } from "../chats/chat.ts";
import { type DraftPlace, setDraft, useDraft } from "../chats/drafts.ts";
import { activeId } from "../chats/navigation.ts";
import { loaded } from "../loading/loaded.ts";
import { IconButton } from "../ui/buttons.tsx";
import { useRefocus } from "../ui/focus.ts";
import { MessageBox } from "./message-box.tsx";
import { askVersion } from "./reply.ts";
import { VersionArrows } from "./version-arrows.tsx";

export function QuestionView({ question, versions }: { question: Question; versions: string[] }) {
  const place = { chatId: activeId.value, questionId: question.id };
  // The editor is open while it has a draft, so it outlasts a reload too.
  const draft = useDraft(place);
  const { view, refocus } = useRefocus("textarea, .edit");
  const switchTo = (text?: string) => () => {
    refocus();
    setDraft(place, text);
  };

  return (
    <div ref={view} class="asked">
      {draft === undefined ? (
        <>
          <IconButton
            class="quiet icon edit"
            label="Edit question"
            icon={Pencil}
            onClick={switchTo(question.text)}
          />
          <p class="question" dir="auto">
            {question.text}
          </p>
          {versions.length > 1 && <VersionArrows message={question} versions={versions} />}
        </>
      ) : (
        <Editor question={question} place={place} draft={draft} onCancel={switchTo(undefined)} />
      )}
    </div>
  );
}

interface EditorProps {
  question: Question;
  place: DraftPlace;
  draft: string;
  onCancel(): void;
}

function Editor({ question, place, draft, onCancel }: EditorProps) {
  const canSend = loaded.value && draft.trim();
  return (
    <form
      class="composer editor"
      onSubmit={(event) => {
        event.preventDefault();
        if (!canSend) return;
        askVersion({ ...question, text: draft.trim() });
        setDraft(place);
      }}
    >
      <MessageBox
        label="Edited question"
        text={draft}
        onText={(text) => setDraft(place, text)}
        onEscape={onCancel}
      />
      <span class="note">{loaded.value ? "The earlier version is kept." : "Load a model to send it."}</span>
      <button type="button" onClick={onCancel}>
        Cancel
      </button>
      <button type="submit" class="primary" disabled={!canSend}>
        Send again
      </button>
    </form>
  );
}
