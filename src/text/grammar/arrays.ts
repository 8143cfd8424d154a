/** The grammar of what stands between an array's brackets. */
import { jsonNumber } from "./numbers.ts";
import { arrayRules, commonTexts, itemSchemas, kindsOf, numberRules, rulesOf, valuesOf } from "./rules.ts";
import type { Rules, Schema } from "./schema.ts";
import { type Grammar, groupBy, type Terms } from "./terms.ts";
import type { ValueContext } from "./value-context.ts";

/** Each item of a `uniqueItems` array takes a pass over the values that remain. */
const MOST_UNIQUE_VALUES = 1000;
/** A prefix that values share is taken in pieces: each keeps a list of them, and a long one uses up a mask's steps. */
const MOST_SHARED_SYMBOLS = 16;

export function arrayContent(context: ValueContext, rules: Rules[]): Grammar {
  const { terms, comma } = context;
  const { min, max, prefixLength } = arrayRules(rules);
  if (min > max) return terms.never;
  const [unique] = valuesOf(rules, "uniqueItems");
  if (unique && max > 1) {
    const values = prefixLength === 0 && listValues(context, itemSchemas(rules, 0));
    if (values) return distinctItems(terms, values, { min, max, comma });
    unique.leaveToModel(
      `the items are not from one list of at most ${MOST_UNIQUE_VALUES} strings, numbers or booleans`,
    );
  }
  const item = (index: number) => {
    terms.spend(rules.length >> 3);
    const value = context.grammarOf(itemSchemas(rules, index));
    return index > 0 ? terms.pair(comma, value) : value;
  };
  const leading = Math.min(max, Math.max(1, prefixLength));
  let rest = terms.repeat(item(leading), min - leading, max - leading);
  for (let index = leading - 1; index >= 0; index--) {
    rest = terms.pair(item(index), rest);
    if (index >= min) rest = terms.optional(rest);
  }
  return rest;
}

/** A grammar for each value that `schemas` admit, if those are few and none is an array or an object. */
function listValues(context: ValueContext, schemas: Schema[]): Grammar[] | undefined {
  const { terms, strings } = context;
  const byJson = new Map<string, Grammar>();
  const add = (json: string, term: Grammar) => term !== terms.never && byJson.set(json, term);
  for (const rules of context.alternatives(schemas).map(rulesOf)) {
    for (const kind of kindsOf(rules)) {
      if (kind === "array" || kind === "object") return undefined;
      if (kind === "string") {
        const texts = commonTexts(rules);
        if (!texts || texts.size > MOST_UNIQUE_VALUES) return undefined;
        for (const text of texts)
          add(`"${text}"`, strings.enclose(strings.content([...rules, { texts: new Set([text]) }])));
      } else if (kind === "integer") {
        const limits = numberRules(rules);
        const { minimum, maximum, isInteger } = limits;
        if (!isInteger && minimum < maximum) return undefined;
        const first = isInteger ? Math.ceil(minimum) : minimum;
        const length = Math.floor(maximum - first) + 1;
        if (length > MOST_UNIQUE_VALUES) return undefined;
        for (const value of Array.from({ length }, (_, index) => first + index))
          add(`${value}`, jsonNumber(terms, { ...limits, minimum: value, maximum: value }));
      } else if (kind !== "fraction") add(kind, context.word(kind));
    }
    if (byJson.size > MOST_UNIQUE_VALUES) return undefined;
  }
  return [...byJson.values()];
}

/** There is a state for each subset of the values, so only those that a reply reaches are built. */
function distinctItems(
  terms: Terms,
  values: Grammar[],
  { min, max, comma }: { min: number; max: number; comma: Grammar },
): Grammar {
  if (min > values.length) return terms.never;
  const most = Math.min(max, values.length);
  /** The items after the first `count`. `unused` gives the values that remain. */
  const itemsAfter = (count: number, unused: () => Grammar[]): Grammar => {
    if (count === most) return terms.empty;
    const next = terms.lazy(() => {
      const options = unused();
      const without = (value: Grammar) => () => options.filter((other) => other !== value);
      const candidates = options.map((value) => ({ value, rest: value }));
      return lazyTrie(terms, candidates, (value) => itemsAfter(count + 1, without(value)));
    });
    const items = count > 0 ? terms.pair(comma, next) : next;
    return count >= min ? terms.optional(items) : items;
  };
  return itemsAfter(0, () => values);
}

/** A value, which is one string, and the part of it that is still to be written. */
type Candidate = { value: Grammar; rest: Grammar };

/**
 * The rest of one candidate, and then what comes `after` its value. A plain choice would take terms for every value
 * at every item, and so a gigabyte for the longest array.
 */
function lazyTrie(terms: Terms, candidates: Candidate[], after: (value: Grammar) => Grammar): Grammar {
  terms.spend(candidates.length >> 4);
  const nextSymbol = ({ rest }: Candidate) => terms.edges(rest)[0]?.first;
  return terms.choice(
    [...groupBy(candidates, nextSymbol)].flatMap(([symbol, group]) => {
      if (symbol === undefined || group.length === 1)
        return group.map(({ value, rest }) => terms.pair(rest, after(value)));
      return terms.lazy(() => {
        const prefix = [];
        const advanced = group.map((candidate) => ({ ...candidate }));
        while (prefix.length < MOST_SHARED_SYMBOLS) {
          const [shared, ...others] = new Set(advanced.map(nextSymbol));
          if (shared === undefined || others.length > 0) break;
          prefix.push(terms.range(shared));
          for (const candidate of advanced) candidate.rest = terms.after(candidate.rest, shared);
        }
        return terms.sequence(...prefix, lazyTrie(terms, advanced, after));
      });
    }),
  );
}
