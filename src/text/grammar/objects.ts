/** The grammar of an object's members: the declared ones in the schema's order, and then any undeclared ones. */
import { isPlainKey } from "./keys.ts";
import type { Pattern } from "./pattern-syntax.ts";
import {
  declaredKeys,
  kindsOf,
  objectRules,
  propertySchemas,
  requiredKeys,
  rulesOf,
  valuesOf,
} from "./rules.ts";
import type { Rules } from "./schema.ts";
import { matches, rawStrings, type StringStyle, without } from "./strings.ts";
import type { Grammar } from "./terms.ts";
import type { ValueContext } from "./value-context.ts";

export interface MemberSyntax {
  member(key: string, value: Grammar): Grammar;
  separator: Grammar;
  /** Strings that are members have no quotes. They never hold `without`, and match their key's `pattern`. */
  bareStrings?: { without: string; pattern?(key: string): string | undefined };
}

const BARE_KEY: Rules = { patterns: [{ source: "^[\\w-]+$" }] };

/** What stands between an object's braces. */
export function objectContent(context: ValueContext, rules: Rules[]): Grammar {
  const { terms, strings, bareKeys, space, comma } = context;
  const keys = bareKeys ?? strings;
  const entry = (key: Grammar, value: Grammar) => terms.sequence(key, terms.literal(":"), space, value);
  const member = (key: string, value: Grammar) => {
    const name = keys.content([{ texts: new Set([key]) }]);
    return entry((isPlainKey(key) ? keys : strings).enclose(name), value);
  };
  const undeclared = undeclaredMembers(context, rules).map(({ names, value }) =>
    entry(keys.enclose(names), value),
  );
  return members(context, rules, { member, separator: comma }, terms.choice(undeclared));
}

/** The undeclared keys that a model may write, grouped by the `patternProperties` that they match. */
function undeclaredMembers(context: ValueContext, rules: Rules[]): { names: Grammar; value: Grammar }[] {
  const { terms, strings, bareKeys } = context;
  const keys = bareKeys ?? strings;
  const declared = new Set(declaredKeys(rules));
  const patterns = valuesOf(rules, "patternProperties").flatMap((each) => [...each.keys()]);
  const valueFor = (matched: Pattern[]) =>
    context.grammarOf(propertySchemas(rules, undefined, (pattern) => matched.includes(pattern)));
  // A schema that lists properties hardly ever wants others, though JSON Schema allows them.
  const wantsOthers =
    rules.some((each) => each.additionalProperties || each.needsUndeclared) ||
    !rules.some((each) => each.properties || each.patternProperties) ||
    (patterns.length === 0 && objectRules(rules).min > declared.size);
  if (patterns.length === 0 && (!wantsOthers || valueFor([]) === terms.never)) return [];

  const allowed = allowedKeys(context, rules, bareKeys ? BARE_KEY : {});
  const names = terms.combine("except", allowed, keys.content([{ texts: declared }]));
  let groups = [{ names, matched: [] as Pattern[] }];
  for (const pattern of patterns) {
    const matching = keys.content([{ patterns: [pattern] }]);
    terms.spend(groups.length);
    groups = groups
      .flatMap(({ names, matched }) => [
        { names: terms.combine("both", names, matching), matched: [...matched, pattern] },
        { names: terms.combine("except", names, matching), matched },
      ])
      .filter(({ names }) => names !== terms.never);
  }
  return groups
    .filter(({ matched }) => wantsOthers || matched.length > 0)
    .map(({ names, matched }) => ({ names, value: valueFor(matched) }));
}

/** The keys that satisfy `propertyNames`, and `more`. */
function allowedKeys(context: ValueContext, rules: Rules[], more: Rules): Grammar {
  const { terms, alternatives, strings, bareKeys } = context;
  const ways = alternatives(valuesOf(rules, "propertyNames")).map((way) => [more, ...rulesOf(way)]);
  const ofStrings = ways.filter((way) => kindsOf(way).includes("string"));
  return terms.choice(ofStrings.map((bareKeys ?? strings).content));
}

/** The declared members in order, and then `undeclared` ones, as many in all as the rules allow. */
export function members(
  context: ValueContext,
  rules: Rules[],
  syntax: MemberSyntax,
  undeclared: Grammar,
): Grammar {
  const { terms } = context;
  const { separator } = syntax;
  const entries = declaredMembers(context, rules, syntax);
  const { min, max } = objectRules(rules);
  if (!entries || min > max) return terms.never;
  const requiredCount = entries.filter(({ isRequired }) => isRequired).length;
  if (undeclared !== terms.never && min > requiredCount + 1)
    valuesOf(rules, "minProperties")
      .find(({ count }) => count === min)
      ?.leaveToModel("an undeclared key could be written twice");

  // Members are counted only as far as a bound needs it. Counts from `highest` on share a state.
  const hasMax = max < (undeclared === terms.never ? entries.length : Infinity);
  const fewest = min > requiredCount ? min : 0;
  const highest = Math.max(1, Math.min(entries.length, hasMax ? max : fewest));
  const another = terms.pair(separator, undeclared);
  const undeclaredAfter = (count: number) =>
    count > max ? terms.never : terms.repeat(another, fewest - count, max - count);

  // Going backwards, `rests[n - 1]` is what may follow n members, and `starts` are the ways to begin at one.
  let rests = Array.from({ length: highest }, (_, index) => undeclaredAfter(index + 1));
  let starts = [min === 0 ? terms.empty : terms.never, terms.pair(undeclared, undeclaredAfter(1))];
  for (const { term, isRequired } of entries.reverse()) {
    const later = rests;
    const after = (count: number) => (count <= max && later[Math.min(count, highest) - 1]) || terms.never;
    if (isRequired) starts = [];
    starts.push(terms.pair(term, after(1)));
    const following = terms.pair(separator, term);
    terms.spend(highest >> 1);
    rests = later.map((skipped, index) => {
      const written = after(index + 2);
      if (isRequired) return terms.pair(following, written);
      if (written === skipped) return terms.pair(terms.optional(following), skipped);
      return terms.choice([terms.pair(following, written), skipped]);
    });
  }
  return terms.choice(starts);
}

/** Undefined if a required member can have no value. */
function declaredMembers(context: ValueContext, rules: Rules[], { member, bareStrings }: MemberSyntax) {
  const { terms, strings } = context;
  const bare = bareStrings && rawStrings(terms, (content) => without(terms, content, bareStrings.without));
  const styleOf = (key: string): StringStyle => {
    const source = bareStrings?.pattern?.(key);
    if (!bare || !source) return bare ?? strings;
    return { ...bare, looseContent: (own) => bare.looseContent([...own, { patterns: [{ source }] }]) };
  };
  const required = requiredKeys(rules);
  const limitsKeys = valuesOf(rules, "propertyNames").length > 0;
  const entries = [];
  for (const key of declaredKeys(rules)) {
    terms.spend(rules.length >> 3);
    const isAllowed = !limitsKeys || allowedKeys(context, rules, { texts: new Set([key]) }) !== terms.never;
    const schemas = propertySchemas(rules, key, (pattern) => matches(strings, key, pattern));
    const value = isAllowed ? context.grammarOf(schemas, styleOf(key)) : terms.never;
    if (value !== terms.never) entries.push({ term: member(key, value), isRequired: required.has(key) });
    else if (required.has(key)) return undefined;
  }
  return entries;
}
