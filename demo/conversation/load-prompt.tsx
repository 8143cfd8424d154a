/** Offers to load a model, in the composer's place, under a saved chat that is read with none loaded. */

import { chosen, isPickerOpen, titleOf } from "../loading/choice.ts";
import { gpu } from "../loading/gpu.ts";
import { GpuNotice } from "../loading/gpu-notice.tsx";
import { LoadButton } from "../loading/load-button.tsx";
import { LoadStatus } from "../loading/load-status.tsx";
import { load, loading } from "../loading/session.ts";

export function LoadPrompt() {
  if (!gpu.value.adapter) return <GpuNotice />;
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
