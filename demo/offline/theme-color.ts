/** Makes the browser's bars, and an installed app's title bar, follow a theme that was chosen in the settings. */

import { effect } from "@preact/signals";
import { settings } from "../settings/settings.ts";

export function applyThemeColor(): void {
  effect(() => {
    const { theme } = settings.value;
    for (const meta of document.querySelectorAll<HTMLMetaElement>("meta[name=theme-color]")) {
      const { scheme } = meta.dataset;
      if (theme === "system") meta.media = `(prefers-color-scheme: ${scheme})`;
      else meta.media = theme === scheme ? "all" : "not all";
    }
  });
}
