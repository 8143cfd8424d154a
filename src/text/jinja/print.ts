/** Values as text: Python's `str`, `repr` and `json.dumps`, and HTML escapes. */
import { reserve, scan, spend } from "./budget.ts";
import { concat, hexEscape, join, MARKS, substitute } from "./text.ts";
import {
  cannot,
  compare,
  Instance,
  isList,
  isListOrTuple,
  isView,
  itemsOf,
  Markup,
  Undefined,
  unwrap,
  type Value,
} from "./values.ts";

const NEEDS_ESCAPE = new RegExp(`['\\\\]|(?![ ${MARKS}])[\\p{C}\\p{Z}]`, "gu");
const NOT_ASCII = new RegExp(`[^ -~${MARKS}]`, "g");
const SHORT_ESCAPES: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t", "\\": "\\\\" };
const ENTITIES: Record<string, string> = { "&": "amp", "<": "lt", ">": "gt", '"': "#34", "'": "#39" };

/** Also how Jinja prints a value. A string costs nothing here, so whoever reads it must pay. */
export function str(value: Value): string {
  const plain = unwrap(value);
  return typeof plain === "string" ? plain : plain instanceof Undefined ? "" : repr(plain);
}

export function repr(value: Value): string {
  spend(4);
  if (value === null) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value === "number") return floatText(value);
  if (typeof value === "bigint") {
    const digits = String(value);
    spend(digits.length / 2);
    return digits;
  }
  if (typeof value === "string") {
    const quote = value.includes("'") && !value.includes('"') ? '"' : "'";
    const escaped = (found: string) =>
      found === "'" ? (found === quote ? "\\'" : found) : (SHORT_ESCAPES[found] ?? hexEscape(found));
    scan(value.length * 8);
    return quote + substitute(value, NEEDS_ESCAPE, escaped) + quote;
  }
  if (value instanceof Undefined) return "Undefined";
  if (value instanceof Markup) return `Markup(${repr(value.text)})`;
  if (value instanceof Map)
    return `{${join(
      itemsOf(value).map((pair) => join(pair.map(repr), ": ")),
      ", ",
    )}}`;
  if (value instanceof Instance && value.attributes instanceof Map)
    return `<${value.type} ${repr(value.attributes)}>`;
  // Python would print the address of a function or a generator.
  if (!isList(value) || value.kind === "range") cannot("print", value);
  const items = join(value.map(repr), ", ");
  if (value.kind === "tuple") return `(${items}${value.length === 1 ? "," : ""})`;
  return isView(value) ? `${value.kind}([${items}])` : `[${items}]`;
}

function floatText(value: number): string {
  spend(8);
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "nan" : value > 0 ? "inf" : "-inf";
  const size = Math.abs(value);
  if (size >= 1e16 || (size > 0 && size < 1e-4)) return value.toExponential().replace(/e-(?=\d$)/, "e-0");
  return Object.is(value, -0) ? "-0.0" : Number.isInteger(value) ? `${value}.0` : String(value);
}

export function escapeHtml(value: Value): Markup {
  if (value instanceof Markup) return value;
  return new Markup(substitute(str(value), /[&<>"']/g, (found) => `&${ENTITIES[found]};`));
}

interface JsonStyle {
  asciiOnly: boolean;
  /** Without an indent, the JSON is one line. */
  indent: string | undefined;
  comma: string;
  colon: string;
  sortsKeys: boolean;
}

export function toJson(value: Value, style: JsonStyle, lineStart = "\n"): string {
  const plain = unwrap(value);
  spend(4);
  if (typeof plain === "string") {
    reserve(plain.length);
    const json = JSON.stringify(plain);
    reserve(json.length);
    const escaped = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
    return style.asciiOnly ? substitute(json, NOT_ASCII, escaped) : json;
  }
  if (plain === null || typeof plain === "boolean") return String(plain);
  if (typeof plain === "bigint" || Number.isFinite(plain)) return repr(plain);
  if (typeof plain === "number") return String(plain);

  const isIndented = style.indent !== undefined;
  const inner = concat(lineStart, style.indent ?? "");
  const write = (item: Value) => toJson(item, style, inner);
  const enclose = (open: string, members: string[], close: string) =>
    isIndented && members.length > 0
      ? join([open, inner, join(members, style.comma + inner), lineStart, close])
      : open + join(members, style.comma) + close;
  if (isListOrTuple(plain)) return enclose("[", plain.map(write), "]");
  if (!(plain instanceof Map)) cannot("write as JSON", value);
  const pairs = [...plain];
  if (style.sortsKeys) pairs.sort(([a], [b]) => compare(a, b));
  const members = pairs.map(([key, item]) => {
    if (typeof key === "object" && key !== null) cannot("take as a JSON key", key);
    return write(typeof key === "string" ? key : write(key)) + style.colon + write(item);
  });
  return enclose("{", members, "}");
}
