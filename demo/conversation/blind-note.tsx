/** Warns that the loaded model cannot see pictures. Renders nothing if it can. */

import { titleOf } from "../loading/choice.ts";
import { canSee, loaded } from "../loading/loaded.ts";

export function BlindNote() {
  if (!loaded.value || canSee.value) return null;
  return (
    <p class="note wary blind">
      {titleOf(loaded.value.choice)} cannot see pictures, and gets only the text. They stay in the chat.
    </p>
  );
}
