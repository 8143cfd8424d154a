/** Loads the chosen model, under a name that says what a click would do. */

import { cachedModels } from "./cache.ts";
import { chosen } from "./choice.ts";
import { gpu } from "./gpu.ts";
import { loading } from "./session.ts";

export function LoadButton() {
  const { name, files } = chosen.value;
  const isPartial = !files && cachedModels.value.some(({ id, complete }) => id === name && !complete);
  return (
    <button type="submit" class="primary" disabled={!gpu.value.adapter || loading.value !== undefined}>
      {isPartial ? "Resume download" : "Load model"}
    </button>
  );
}
