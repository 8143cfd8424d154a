/** Applies the chosen theme to the page, the browser's bars and an installed app's title bar. */

import { effect } from "@preact/signals";
import { readChoice } from "./rules.ts";
import { settings } from "./settings.ts";

export function applyTheme(): void {
  effect(() => {
    const theme = readChoice("theme", settings.value.theme);
    document.documentElement.dataset.theme = theme;
    for (const meta of document.querySelectorAll<HTMLMetaElement>("meta[name=theme-color]")) {
      const { scheme } = meta.dataset;
      if (theme === "system") meta.media = `(prefers-color-scheme: ${scheme})`;
      else meta.media = theme === scheme ? "all" : "not all";
    }
  });
}
