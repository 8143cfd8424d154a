/** The grammar of the values that a schema admits. It need not admit all of them, nor every way of writing one. */
import { alternativesFinder, type Conjunction, checkDepth } from "./alternatives.ts";
import { arrayContent } from "./arrays.ts";
import { jsonNumber } from "./numbers.ts";
import { type MemberSyntax, members, objectContent } from "./objects.ts";
import { refuseOverlaps, separateBranches } from "./one-of.ts";
import { readSchema } from "./read-schema.ts";
import { kindsOf, numberRules, rulesOf } from "./rules.ts";
import { createSchema, type Kind, type Rules, refuse } from "./schema.ts";
import { endedBy, jsonStrings, marker, rawStrings, type StringStyle } from "./strings.ts";
import type { Grammar, Terms } from "./terms.ts";
import type { ValueContext } from "./value-context.ts";

/** How a model's values differ from JSON. */
interface Notation {
  true?: string;
  false?: string;
  null?: string;
  /** Text or a control token that stands on both sides of a string, which then has no escapes. */
  quote?: string | number;
  bareKeys?: boolean;
}

export interface ValueOptions {
  notation?: Notation;
  /** What error messages call the schema. */
  name?: string;
}

const MOST_INDENT = 40;

/** Enough to pretty-print, and bounded, so that a model that favours spaces still comes to an end. */
export function whitespace(terms: Terms): Grammar {
  const indent = terms.repeat(terms.oneOf(" \t"), 0, MOST_INDENT);
  return terms.choice([
    terms.empty,
    terms.literal(" "),
    terms.pair(terms.repeat(terms.literal("\n"), 1, 2), indent),
  ]);
}

/** By `form`: any value, only an object, or an object's declared members in a syntax of their own. */
export function schemaGrammar(
  terms: Terms,
  json: unknown,
  { notation = {}, name, isStrict }: ValueOptions & { name: string; isStrict: boolean },
  form?: "object" | MemberSyntax,
): Grammar {
  terms.path = name;
  const root = readSchema(terms, json, name, isStrict);
  const overlaps = separateBranches(terms, root);
  const alternatives = alternativesFinder(terms);
  const { quote } = notation;
  const strings =
    quote === undefined
      ? jsonStrings(terms)
      : rawStrings(terms, (content) => terms.pair(marker(terms, quote), endedBy(terms, content, quote)));
  const space = whitespace(terms);
  const context: ValueContext = {
    terms,
    alternatives,
    strings,
    bareKeys: notation.bareKeys ? rawStrings(terms, (content) => content) : undefined,
    space,
    comma: terms.pair(terms.literal(","), space),
    word: (kind) => terms.literal(notation[kind] ?? kind),
    grammarOf: (schemas, style = strings) =>
      terms.choice(alternatives(schemas).map((conjunction) => satisfying(conjunction, style))),
  };
  const known = new Map<string, Grammar>();
  const open = new Set<Grammar>();
  const recursive = new Set<Grammar>();

  function satisfying(conjunction: Conjunction, style: StringStyle): Grammar {
    const outerPath = terms.path;
    terms.path = conjunction[0]?.path ?? outerPath;
    terms.spend(conjunction.length);
    const rules = rulesOf(conjunction);
    const string = kindsOf(rules).includes("string") ? style.enclose(style.looseContent(rules)) : terms.never;
    const grammar = terms.choice([nonStrings(conjunction), string]);
    terms.path = outerPath;
    return grammar;
  }

  /** Built once for each conjunction, which ends a recursion. Strings are not, since their style varies. */
  function nonStrings(conjunction: Conjunction): Grammar {
    const key = `${conjunction.map(({ id }) => id)}`;
    const seen = known.get(key);
    if (seen) {
      if (open.has(seen)) recursive.add(seen);
      return seen;
    }
    checkDepth(open.size, terms.path);
    const rules = rulesOf(conjunction);
    const reference = terms.reference();
    known.set(key, reference);
    open.add(reference);
    reference.target = terms.choice(kindsOf(rules).map((kind) => ofKind(kind, rules)));
    open.delete(reference);
    // A new reference, made after its target, so that `areFinite` needs no further pass for it.
    const grammar = reference.target === terms.never ? terms.never : terms.reference(reference.target);
    known.set(key, grammar);
    return grammar;
  }

  function ofKind(kind: Kind, rules: Rules[]): Grammar {
    switch (kind) {
      case "object":
        return bracketed("{", objectContent(context, rules), "}");
      case "array":
        return bracketed("[", arrayContent(context, rules), "]");
      // `satisfying` adds the strings, and the case of "integer" covers fractions too.
      case "string":
      case "fraction":
        return terms.never;
      case "integer":
        return jsonNumber(terms, numberRules(rules));
      default:
        return context.word(kind);
    }
  }

  function bracketed(start: string, content: Grammar, end: string): Grammar {
    return terms.sequence(terms.literal(start), space, content, space, terms.literal(end));
  }

  terms.path = name;
  const grammar =
    typeof form === "object"
      ? terms.choice(
          alternatives([root])
            .map(rulesOf)
            .filter((rules) => kindsOf(rules).includes("object"))
            .map((rules) => members(context, rules, form, terms.never)),
        )
      : context.grammarOf(form ? [root, createSchema(name, { kinds: ["object"] })] : [root]);
  if (grammar === terms.never) refuse(name, `admits no ${form ? "object" : "value"}`);
  if (!terms.areFinite([...recursive])) refuse(name, "has a recursion that no value can end");
  refuseOverlaps(terms, overlaps);
  return grammar;
}
