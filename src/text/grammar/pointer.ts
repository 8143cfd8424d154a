import type { Json } from "../../fields.ts";

/** Deeper than any schema may nest. */
const MOST_STEPS = 300;

/** What a JSON pointer such as `#/$defs/name` points to in `root`, if anything. */
export function resolvePointer(root: unknown, reference: string): unknown {
  const [start, ...steps] = reference.split("/", MOST_STEPS + 2);
  if (start !== "#" || steps.length > MOST_STEPS) return undefined;
  return steps.reduce((json, step) => {
    // A fragment is percent-encoded. Unlike decodeURIComponent, URLSearchParams does not throw on a bare "%".
    const key = new URLSearchParams(`=${step.replace(/[+&]/g, encodeURIComponent)}`).get("") ?? "";
    const name = key.replaceAll("~1", "/").replaceAll("~0", "~");
    return json && Object.hasOwn(json, name) ? (json as Json)[name] : undefined;
  }, root);
}
