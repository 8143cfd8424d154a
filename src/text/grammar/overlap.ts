/**
 * Whether a value that is written for some schemas may be valid by others. The grammar cannot tell, since it leaves
 * out valid values: rare forms of a format, and numbers of many digits. So this check works on the rules, and where
 * in doubt it finds an overlap.
 */
import { type Alternatives, type Conjunction, MOST_DEPTH } from "./alternatives.ts";
import type { NumberRules } from "./numbers.ts";
import {
  arrayRules,
  commonTexts,
  itemSchemas,
  kindsOf,
  numberRules,
  objectRules,
  propertySchemas,
  requiredKeys,
  rulesOf,
  valuesOf,
} from "./rules.ts";
import type { Kind, Rules, Schema } from "./schema.ts";
import { jsonStrings, matches } from "./strings.ts";
import { groupBy, type Terms } from "./terms.ts";

/** Whether a value that is written for all of `written` may be valid by all of `judges`. */
type MayExist = (written: Schema[], judges: Schema[]) => boolean;

export function overlapFinder(terms: Terms, alternatives: Alternatives): MayExist {
  const strings = jsonStrings(terms);
  const known = new Map<string, boolean>();
  let depth = 0;

  /** Indexes `ways` by their constants, so that two long enums are not compared value by value. */
  function partnersAmong(ways: Conjunction[]): (way: Conjunction) => Conjunction[] {
    const byConstant = groupBy(ways, constantOf);
    terms.spend(ways.length >> 1);
    return (way) => {
      const constant = constantOf(way);
      return constant === undefined
        ? ways
        : [constant, undefined].flatMap((each) => byConstant.get(each) ?? []);
    };
  }

  /** As `alternatives`, but without those that ask for two different constants. */
  function waysOf(schemas: Schema[]): Conjunction[] {
    let ways: Conjunction[] = [[]];
    for (const schema of new Set(schemas)) {
      const partnersOf = partnersAmong(alternatives([schema]));
      ways = ways.flatMap((way) =>
        partnersOf(way).map((partner) => {
          terms.spend(1 + ((way.length + partner.length) >> 2));
          return [...new Set([...way, ...partner])];
        }),
      );
    }
    return ways;
  }

  /** With `text`, the value is that string. */
  function mayExist(written: Schema[], judges: Schema[], text?: string): boolean {
    const given: Rules[] = text === undefined ? [] : [{ kinds: ["string"], texts: new Set([text]) }];
    const partnersOf = partnersAmong(waysOf(judges));
    return waysOf(written).some((left) =>
      partnersOf(left).some((right) => {
        terms.spend(2 + ((left.length + right.length) >> 2));
        const key = `${left.map(({ id }) => id)};${right.map(({ id }) => id)};${JSON.stringify(text)}`;
        let exists = known.get(key);
        if (exists !== undefined || depth > MOST_DEPTH) return exists ?? true;
        // A recursion that comes back here is taken to have a value.
        known.set(key, true);
        depth++;
        const [own, others] = [[...given, ...rulesOf(left)], rulesOf(right)];
        exists = kindsOf([...own, ...others]).some((kind) => mayExistAs(kind, own, others));
        depth--;
        known.set(key, exists);
        return exists;
      }),
    );
  }

  function mayExistAs(kind: Kind, written: Rules[], judges: Rules[]): boolean {
    const rules = [...written, ...judges];
    const mayHave = (select: (side: Rules[]) => Schema[], text?: string) =>
      mayExist(select(written), select(judges), text);
    switch (kind) {
      case "integer":
      case "fraction":
        return hasNumber(numberRules(rules));
      case "string": {
        const texts = [...(commonTexts(rules) ?? [])];
        terms.spend(texts.length >> 4);
        // No pattern's grammar has a lone surrogate.
        if (texts.some((text) => /\p{Surrogate}/u.test(text))) return true;
        return strings.content([...written, ...judges.map(withWholeFormats)]) !== terms.never;
      }
      case "array": {
        const { min, max, prefixLength } = arrayRules(rules);
        const indices = [...Array(Math.min(min, prefixLength + 1)).keys()];
        return min <= max && indices.every((index) => mayHave((side) => itemSchemas(side, index)));
      }
      case "object": {
        const { min, max } = objectRules(rules);
        const required = [...requiredKeys(rules)];
        const mayHold = (key: string) =>
          mayHave((side) => propertySchemas(side, key, (pattern) => matches(strings, key, pattern))) &&
          mayHave((side) => valuesOf(side, "propertyNames"), key);
        return Math.max(min, required.length) <= max && required.every(mayHold);
      }
      default:
        return true;
    }
  }

  return mayExist;
}

/** The one string or number that the schemas admit, if one of them names it. */
export function constantOf(way: Conjunction): string | number | undefined {
  for (const { rules } of way) {
    const { texts, kinds, minimum, maximum } = rules;
    if (texts?.size === 1) return [...texts][0];
    const isNumber = kinds?.every((kind) => kind === "integer" || kind === "fraction");
    if (isNumber && minimum !== undefined && minimum === maximum) return minimum;
  }
  return undefined;
}

function withWholeFormats({ patterns = [], ...rules }: Rules): Rules {
  return { ...rules, patterns: patterns.map((each) => ({ ...each, source: each.superset ?? each.source })) };
}

/** Disregards divisors that are not whole. */
function hasNumber({ minimum, maximum, isInteger, divisors: all }: NumberRules): boolean {
  const divisors = all.filter(Number.isInteger);
  if (!isInteger && divisors.length === 0) return minimum <= maximum;
  const gcd = (a: number, b: number): number => (b ? gcd(b, a % b) : a);
  const step = divisors.reduce((multiple, divisor) => (multiple / gcd(multiple, divisor)) * divisor, 1);
  // Beyond the safe integers, the arithmetic below would round.
  if (!Number.isSafeInteger(step) || Math.abs(minimum) > Number.MAX_SAFE_INTEGER) return minimum <= maximum;
  return Math.ceil(minimum / step) * step <= maximum;
}
