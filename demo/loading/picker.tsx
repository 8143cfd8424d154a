/** The first screen: choose a model from the list, the Hub, a folder or a file, and load it. */

import { useSignal } from "@preact/signals";
import { File, FolderOpen } from "lucide-preact";
import type { TargetedInputEvent } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { LoadFields } from "../settings/fields.tsx";
import { faultyLoadSetting } from "../settings/settings.ts";
import { FileButton } from "../ui/file-button.tsx";
import { focusField } from "../ui/focus.ts";
import { notify } from "../ui/notices.tsx";
import { messageOf } from "../wording.ts";
import { bareAddress } from "./address.ts";
import { accessToken, type Choice, chosen, linkedHub, looksLikeGguf } from "./choice.ts";
import { droppedFolder, pickedFolder } from "./folder.ts";
import { GgufField } from "./gguf-field.tsx";
import { offerFor } from "./gguf-offer.ts";
import { GpuNotice } from "./gpu-notice.tsx";
import { LoadButton } from "./load-button.tsx";
import { LoadStatus } from "./load-status.tsx";
import { ModelFacts } from "./model-facts.tsx";
import { ModelList } from "./model-list.tsx";
import { load, loadFault, loading } from "./session.ts";

export function Picker() {
  const choice = chosen.value;
  /** The choice that was clicked, not typed or linked. Only that one is inspected before Load. */
  const clicked = useSignal<Choice>();
  const hubUrl = choice.hubUrl && bareAddress(choice.hubUrl);
  const isDropping = useSignal(false);
  // The footer grows with a fault or a menu, and would cover the field that the visitor has just typed in.
  const growth = loadFault.value ?? offerFor(choice);
  useLayoutEffect(() => {
    if (growth) document.querySelector(".source :focus")?.scrollIntoView({ block: "center" });
  }, [growth]);

  function select(next: Choice) {
    chosen.value = next;
    loadFault.value = undefined;
  }
  function selectAndInspect(next: Choice) {
    select(next);
    clicked.value = next;
  }
  /** Nothing is asked of a host while the visitor types, but a pasted GGUF or Whisper model is inspected at once. */
  function onInput({ currentTarget, inputType }: TargetedInputEvent<HTMLInputElement>) {
    const next = { name: currentTarget.value, hubUrl: linkedHub };
    if (inputType === "insertFromPaste" && (looksLikeGguf(next) || /whisper/i.test(next.name)))
      selectAndInspect(next);
    else select(next);
  }
  function onDrag(event: DragEvent) {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    isDropping.value = event.type === "dragover" && !loading.value;
    if (event.type !== "drop" || loading.value) return;
    const files = [...event.dataTransfer.files];
    if (files.length > 0 && files.every(({ type }) => type.startsWith("image/"))) {
      notify("To ask about a picture, load a model that is marked “Pictures”, and drop it on the chat.");
      return;
    }
    droppedFolder(event.dataTransfer).then(selectAndInspect, (error) => {
      loadFault.value = { text: "The folder could not be read. Drop it again.", detail: messageOf(error) };
    });
  }

  return (
    <form
      class={isDropping.value ? "picker dropping" : "picker"}
      onDragOver={onDrag}
      onDragLeave={onDrag}
      onDrop={onDrag}
      onSubmit={(event) => {
        event.preventDefault();
        clicked.value = undefined;
        const faulty = faultyLoadSetting();
        if (faulty) focusField(faulty);
        else load(choice);
      }}
    >
      <div class="column">
        <h1>A language model, on your own GPU.</h1>
        <p class="lead">
          It runs in this tab, straight from its Hugging Face files. Your chats stay on this device.
        </p>
        <GpuNotice />
        {/* The fields stay enabled while the previous model reloads, so the visitor can fix what failed. */}
        <fieldset disabled={loading.value?.isAutomatic === false}>
          <ModelList onChoose={selectAndInspect} />
          <p class="note">
            Only a model marked Tested has been run with this engine from its published files.
          </p>
          <div class="source">
            <input
              name="source"
              aria-label="Hub id or URL"
              placeholder="Any Hub id or URL"
              required
              // The browser would keep a signed URL for its suggestions.
              autocomplete="off"
              spellcheck={false}
              autocapitalize="off"
              value={choice.name}
              onInput={onInput}
            />
            <FileButton
              name="folder"
              title="Or drop one on this page"
              picks={{ webkitdirectory: true }}
              onPick={(files) => selectAndInspect(pickedFolder(files))}
            >
              <FolderOpen />
              Open folder
            </FileButton>
            <FileButton
              name="file"
              title="A .gguf file, or all its splits. Or drop it on this page"
              picks={{ accept: ".gguf", multiple: true }}
              onPick={(files) => selectAndInspect(pickedFolder(files))}
            >
              <File />
              Open GGUF
            </FileButton>
          </div>
          <Options hubUrl={hubUrl} />
        </fieldset>
        <footer>
          {/* A link can set the mirror, so it is always shown. */}
          {hubUrl && (
            <p id="mirror" class="note wide">
              Models come from <strong>{hubUrl}</strong>
            </p>
          )}
          <LoadStatus />
          {!loading.value && (
            <>
              <GgufField choice={choice} onChoose={selectAndInspect} />
              <ModelFacts
                choice={choice}
                mayInspect={clicked.value === choice}
                onAsk={() => selectAndInspect(choice)}
              />
              <LoadButton />
            </>
          )}
        </footer>
      </div>
    </form>
  );
}

function Options({ hubUrl = "Hugging Face" }: { hubUrl?: string }) {
  const [startsOpen] = useState(() => faultyLoadSetting() !== undefined);
  return (
    <details open={startsOpen} onToggle={(event) => event.currentTarget.scrollIntoView({ block: "nearest" })}>
      <summary>Options</summary>
      <div class="fields">
        <LoadFields />
        <label class="wide">
          Access token, for a gated or private model
          <input
            name="accessToken"
            type="password"
            autocomplete="off"
            placeholder="hf_…"
            value={accessToken.value}
            onInput={(event) => {
              accessToken.value = event.currentTarget.value;
            }}
          />
          <span class="note">It is sent to {hubUrl} alone, and never stored.</span>
        </label>
      </div>
    </details>
  );
}
