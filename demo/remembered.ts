/** Small values in Web Storage. Where that is blocked or full, they last as long as the page. */

import { type Signal, signal } from "@preact/signals";

/** A signal that outlives the page and follows other tabs. A field of the wrong type gets its default. */
export function remembered<Value extends object>(
  key: string,
  defaults: Value,
  area: "localStorage" | "sessionStorage" = "localStorage",
): Signal<Value> {
  const read = (): Value => {
    const stored = attempt(() => JSON.parse(globalThis[area].getItem(key) ?? "{}")) ?? {};
    const mistyped = Object.entries(defaults).filter(([name, value]) => typeof stored[name] !== typeof value);
    return { ...stored, ...Object.fromEntries(mistyped) };
  };
  let lastRead = read();
  const state = signal(lastRead);
  state.subscribe((value) => {
    if (value !== lastRead) attempt(() => globalThis[area].setItem(key, JSON.stringify(value)));
  });
  addEventListener("storage", (event) => {
    if (event.key !== key) return;
    lastRead = read();
    state.value = lastRead;
  });
  return state;
}

function attempt<Result>(action: () => Result): Result | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}
