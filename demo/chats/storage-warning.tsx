/** Stays on the page for as long as chats are not being saved. */

import { save, storageFault } from "./library.ts";
import { exportAll } from "./transfer.ts";

export function StorageWarning() {
  if (!storageFault.value) return null;
  return (
    <div class="callout bad storage-warning" role="alert">
      <p>
        <strong>Chats are not being saved.</strong> {storageFault}
      </p>
      <button type="button" onClick={save}>
        Save again
      </button>
      <button type="button" onClick={exportAll}>
        Export chats
      </button>
    </div>
  );
}
