/**
 * Chat templates are written for Python's Jinja. Two things that they rely on differ silently in
 * @huggingface/jinja, and either changes the prompt:
 *
 * - `strip`, `lstrip` and `rstrip` ignore their argument. Qwen3's template then eats the indentation of
 *   an earlier reply, and the prompt no longer matches the cached one.
 * - `strftime_now` names months in the visitor's language, and lacks most directives.
 *
 * The library lets neither be replaced, so calls to them are redirected in the parsed template.
 */

/** The fields of the library's syntax nodes that matter here. */
interface SyntaxNode {
  type?: string;
  value?: unknown;
  callee?: SyntaxNode;
  args?: SyntaxNode[];
  object?: SyntaxNode;
  property?: SyntaxNode;
  computed?: boolean;
}

/** The variables that redirected calls need. The dot keeps a template's own names from hiding them. */
export const pythonBuiltins = {
  "python.strip": (text: string, characters: string | null) => rstrip(lstrip(text, characters), characters),
  "python.lstrip": lstrip,
  "python.rstrip": rstrip,
  "python.strftime_now": (format: string) => strftime(new Date(), format),
};

/** Rewrites `text.strip(characters)` as `python.strip(text, characters)`, and so on, in place. */
export function redirectToPythonBuiltins(tree: unknown): void {
  if (typeof tree !== "object" || tree === null) return;
  for (const child of tree instanceof Map ? tree : Object.values(tree)) redirectToPythonBuiltins(child);

  const node: SyntaxNode = tree;
  if (node.type === "Identifier" && node.value === "strftime_now") node.value = "python.strftime_now";
  const { callee, args } = node;
  if (node.type !== "CallExpression" || !callee?.object || callee.computed || args?.length !== 1) return;
  const method = String(callee.property?.value);
  if (!/^[lr]?strip$/.test(method)) return;
  node.callee = { type: "Identifier", value: `python.${method}` };
  node.args = [callee.object, ...args];
}

function lstrip(text: string, characters: string | null): string {
  if (characters === null) return text.trimStart();
  const all = [...text];
  const first = all.findIndex((character) => !characters.includes(character));
  return first < 0 ? "" : all.slice(first).join("");
}

function rstrip(text: string, characters: string | null): string {
  if (characters === null) return text.trimEnd();
  const all = [...text];
  const last = all.findLastIndex((character) => !characters.includes(character));
  return all.slice(0, last + 1).join("");
}

const MONTHS = "January February March April May June July August September October November December";
const WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday";

/** Local time in the C locale, as Python prints it. `%-d` drops the padding. */
function strftime(date: Date, format: string): string {
  const month = MONTHS.split(" ")[date.getMonth()];
  const weekday = WEEKDAYS.split(" ")[date.getDay()];
  const fields: Record<string, string | number | undefined> = {
    Y: date.getFullYear(),
    y: date.getFullYear() % 100,
    m: date.getMonth() + 1,
    B: month,
    b: month?.slice(0, 3),
    d: date.getDate(),
    A: weekday,
    a: weekday?.slice(0, 3),
    H: date.getHours(),
    I: date.getHours() % 12 || 12,
    p: date.getHours() < 12 ? "AM" : "PM",
    M: date.getMinutes(),
    S: date.getSeconds(),
    "%": "%",
  };
  return format.replace(/%(-?)(.)/g, (directive, unpadded: string, letter: string) => {
    const field = fields[letter];
    if (field === undefined) throw new Error(`strftime_now does not support ${directive}`);
    return typeof field === "number" && !unpadded ? String(field).padStart(2, "0") : String(field);
  });
}
