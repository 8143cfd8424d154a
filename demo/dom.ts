/** Typed access to the page. Text only ever goes in as text, never as markup. */

export function find<Kind extends Element>(
  selector: string,
  kind: new () => Kind,
  root: ParentNode = document,
): Kind {
  const found = root.querySelector(selector);
  if (found instanceof kind) return found;
  throw new Error(`The page has no ${kind.name} at ${selector}.`);
}

export function paragraph(className: string, text = ""): HTMLParagraphElement {
  return Object.assign(document.createElement("p"), { className, textContent: text });
}

export function showError(place: HTMLElement, error: unknown): void {
  place.textContent = error instanceof Error ? error.message : String(error);
  place.hidden = false;
}
