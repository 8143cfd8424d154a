/** The grammar of what stands between an array's brackets. */
import { jsonNumber } from "./numbers.ts";
import { arrayRules, commonTexts, itemSchemas, kindsOf, numberRules, rulesOf, valuesOf } from "./rules.ts";
import type { Rules, Schema } from "./schema.ts";
import type { Grammar, Terms } from "./terms.ts";
import type { ValueContext } from "./value-context.ts";

/** Each item of a `uniqueItems` array takes a few steps for every value that remains. */
const MOST_UNIQUE_VALUES = 1000;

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
      return terms.choice(options.map((value) => terms.pair(value, itemsAfter(count + 1, without(value)))));
    });
    const items = count > 0 ? terms.pair(comma, next) : next;
    return count >= min ? terms.optional(items) : items;
  };
  return itemsAfter(0, () => values);
}
