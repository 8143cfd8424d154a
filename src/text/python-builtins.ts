/**
 * What chat templates expect of Python and its Jinja, where @huggingface/jinja lacks it or silently does
 * something else. Everything here works on plain values: undefined is Jinja's undefined, and null is None.
 */

type Builtin = (subject: never, ...args: never[]) => unknown;

/** The limit of Jinja's sandbox. */
const MAX_RANGE = 100_000;

/** Python's `str`, which is also how Jinja prints a value. */
export function str(value: unknown): string {
  return typeof value === "string" ? value : value === undefined ? "" : repr(value);
}

export function repr(value: unknown): string {
  if (value === null) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (Array.isArray(value)) return `[${value.map(repr).join(", ")}]`;
  if (typeof value === "object") {
    const members = Object.entries(value).map(([key, item]) => `${repr(key)}: ${repr(item)}`);
    return `{${members.join(", ")}}`;
  }
  if (typeof value !== "string") return String(value);
  const json = JSON.stringify(value);
  if (value.includes("'") && !value.includes('"')) return json;
  return `'${json.slice(1, -1).replaceAll('\\"', '"').replaceAll("'", "\\'")}'`;
}

/** The items that a `for` loop iterates over. */
export function iterate(value: unknown): unknown[] {
  if (value === undefined) return [];
  if (typeof value === "string" || Array.isArray(value)) return [...value];
  if (typeof value === "object" && value !== null) return Object.keys(value);
  throw new TypeError(`${repr(value)} is not iterable`);
}

/** The library's own versions take fewer types, or print them as JavaScript does. */
export const FILTERS: Readonly<Record<string, Builtin>> = {
  string: str,
  upper: (value) => str(value).toUpperCase(),
  lower: (value) => str(value).toLowerCase(),
  trim: (value, characters) => strip(str(value), characters),
  length: (value) => iterate(value).length,
  join: (items, separator?: string) =>
    iterate(items)
      .map(str)
      .join(separator ?? ""),
  format: (text: string, ...values: unknown[]) =>
    text.replace(/%./g, (field) => {
      if (field === "%%") return "%";
      if (field === "%s" || (field === "%d" && Number.isInteger(values[0]))) return str(values.shift());
      throw new Error(`format does not support ${field}`);
    }),
  min: (numbers: number[]) => Math.min(...numbers),
  max: (numbers: number[]) => Math.max(...numbers),
  sum: (numbers: number[]) => numbers.reduce((sum, number) => sum + number, 0),
  select: (items, test, operand) => iterate(items).filter((item) => passes(item, test, operand)),
  reject: (items, test, operand) => iterate(items).filter((item) => !passes(item, test, operand)),
  map: (items, name: string) => {
    const filter = FILTERS[name];
    if (!filter) throw new Error(`map does not support the filter ${name}`);
    return iterate(items).map((item) => filter(item as never));
  },
};

/** The library's `strip` ignores its argument, which drops the indentation of Qwen3's earlier replies. */
export const STRING_METHODS: Readonly<Record<string, Builtin>> = {
  strip,
  lstrip,
  rstrip,
  join: (separator: string, items) => iterate(items).join(separator),
  find: (text: string, part: string) => {
    const index = text.indexOf(part);
    return index < 0 ? index : [...text.slice(0, index)].length;
  },
  format: (text: string, ...values: unknown[]) =>
    text.replace(/\{\{|\}\}|\{(.*?)\}/g, (field, index?: string) => {
      if (index === undefined) return field.slice(1);
      if (/\D/.test(index)) throw new Error(`format does not support ${field}`);
      return str(index ? values[Number(index)] : values.shift());
    }),
  rsplit: (text: string, separator: string, most = -1) => {
    if (!separator) throw new Error("rsplit needs a separator");
    const reverse = (part: string) => [...part].reverse().join("");
    const parts = reverse(text).split(reverse(separator)).map(reverse).reverse();
    const uncut = most < 0 ? 1 : Math.max(parts.length - most, 1);
    return [parts.slice(0, uncut).join(separator), ...parts.slice(uncut)];
  },
  splitlines: (text: string) => (text ? text.replace(/\r?\n$/, "").split(/\r?\n/) : []),
};

export const GLOBALS = {
  true: true,
  false: false,
  none: null,
  True: true,
  False: false,
  None: null,
  range,
  raise_exception: (message: string) => {
    throw new Error(message);
  },
  // The library's version names months in the visitor's language, and lacks most directives.
  strftime_now: (format: string) => strftime(new Date(), format),
};

function passes(item: unknown, test: string | undefined, operand: unknown): boolean {
  if (test === undefined) return Boolean(item);
  if (test === "in") return iterate(operand).includes(item);
  if (test === "equalto" || test === "eq") return item === operand;
  throw new Error(`select and reject do not support the test ${test}`);
}

function range(first: number, second?: number, step = 1): number[] {
  const [start, stop] = second === undefined ? [0, first] : [first, second];
  const length = Math.max(Math.ceil((stop - start) / step), 0);
  if (!(length <= MAX_RANGE)) throw new Error(`a range may hold ${MAX_RANGE} numbers at most`);
  return Array.from({ length }, (_, index) => start + index * step);
}

function strip(text: string, characters?: string | null): string {
  return rstrip(lstrip(text, characters), characters);
}

function lstrip(text: string, characters?: string | null): string {
  if (typeof characters !== "string") return text.trimStart();
  const all = [...text];
  const first = all.findIndex((character) => !characters.includes(character));
  return first < 0 ? "" : all.slice(first).join("");
}

function rstrip(text: string, characters?: string | null): string {
  if (typeof characters !== "string") return text.trimEnd();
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
