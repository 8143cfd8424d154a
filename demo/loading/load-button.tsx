/** Loads the chosen model, under a name that says what a click would do. */

import { cachedModels } from "./cache.ts";
import { choiceOf, chosen, keyOf } from "./choice.ts";
import { gpu } from "./gpu.ts";
import { loading } from "./session.ts";

export function LoadButton() {
  const key = keyOf(chosen.value);
  const isPartial = cachedModels.value.some((cached) => !cached.complete && keyOf(choiceOf(cached)) === key);
  return (
    <button type="submit" class="primary load" disabled={!gpu.value.adapter || loading.value !== undefined}>
      {isPartial ? "Resume download" : "Load model"}
    </button>
  );
}
