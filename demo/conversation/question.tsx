/** A question, which can be edited into a new version of itself. */

import { Pencil } from "lucide-preact";
import { attachmentsOf, type Question } from "../chats/chat.ts";
import {
  clearDraft,
  type DraftPlace,
  setDraft,
  setDraftPictures,
  useDraft,
  useDraftPictures,
} from "../chats/drafts.ts";
import { activeId } from "../chats/navigation.ts";
import { loaded } from "../loading/loaded.ts";
import { isAttaching, onPaste } from "../pictures/attach.ts";
import { AttachButtons } from "../pictures/attach-buttons.tsx";
import { DraftPictures, Pictures } from "../pictures/pictures.tsx";
import { IconButton } from "../ui/buttons.tsx";
import { useRefocus } from "../ui/focus.ts";
import { BlindNote } from "./blind-note.tsx";
import { MessageBox } from "./message-box.tsx";
import { askVersion } from "./reply.ts";
import { VersionArrows } from "./version-arrows.tsx";

export function QuestionView({ question, versions }: { question: Question; versions: string[] }) {
  const place = { chatId: activeId.value, questionId: question.id };
  // The editor is open while it has a draft, so it outlasts a reload too.
  const draft = useDraft(place);
  const { view, refocus } = useRefocus("textarea, .edit");
  function edit() {
    refocus();
    setDraftPictures(place, attachmentsOf(question));
    setDraft(place, question.text);
  }
  function cancel() {
    refocus();
    clearDraft(place);
  }

  return (
    <div ref={view} class="asked">
      {draft === undefined ? (
        <>
          <IconButton class="quiet icon edit" label="Edit question" icon={Pencil} onClick={edit} />
          <div class="said">
            <Pictures pictures={attachmentsOf(question)} />
            {question.text && (
              <p class="question" dir="auto">
                {question.text}
              </p>
            )}
          </div>
          {versions.length > 1 && <VersionArrows message={question} versions={versions} />}
        </>
      ) : (
        <Editor question={question} place={place} draft={draft} onCancel={cancel} />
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
  const pictures = useDraftPictures(place);
  const canSend = loaded.value && (draft.trim() || pictures.length > 0) && !isAttaching(place);
  return (
    <form
      class="composer editor"
      data-question={question.id}
      onSubmit={(event) => {
        event.preventDefault();
        if (!canSend) return;
        askVersion({ ...question, text: draft.trim() }, pictures);
        clearDraft(place);
      }}
    >
      {pictures.length > 0 && <BlindNote />}
      <DraftPictures place={place} pictures={pictures} />
      <MessageBox
        label="Edited question"
        text={draft}
        onText={(text) => setDraft(place, text)}
        onEscape={onCancel}
        onPaste={(event) => onPaste(place, event)}
      />
      <AttachButtons place={place} />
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
