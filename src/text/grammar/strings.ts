/** Strings that follow a schema's rules: between JSON's quotes, between a model's own, or bare. */
import { EVERY_CHARACTER, jsonSpelling, plainSpelling, type Spelling, unicodeEscape } from "./characters.ts";
import { patternGrammar } from "./pattern.ts";
import type { Pattern } from "./pattern-syntax.ts";
import { commonTexts } from "./rules.ts";
import type { Rules } from "./schema.ts";
import { FIRST_TOKEN_SYMBOL, type Grammar, type Terms } from "./terms.ts";

export interface StringStyle {
  /** The characters of the strings that satisfy all the rules, each string in one spelling. */
  content(rules: Rules[]): Grammar;
  /** As `content`, but a string with no pattern and no enum may also hold escapes such as `\u00e9`. */
  looseContent(rules: Rules[]): Grammar;
  enclose(content: Grammar): Grammar;
}

export function jsonStrings(terms: Terms): StringStyle {
  const quote = terms.literal('"');
  const enclose = (content: Grammar) => terms.sequence(quote, content, quote);
  return { ...contents(terms, jsonSpelling(terms), unicodeEscape(terms)), enclose };
}

/** Strings with no escapes. `enclose` must make sure that a parser can find their end. */
export function rawStrings(terms: Terms, enclose: StringStyle["enclose"]): StringStyle {
  return { ...contents(terms, plainSpelling(terms), terms.never), enclose };
}

/** A text, or a control token's id. */
export function marker(terms: Terms, mark: string | number): Grammar {
  return typeof mark === "string" ? terms.literal(mark) : terms.range(FIRST_TOKEN_SYMBOL + mark);
}

/** `content` and then the marker, which comes nowhere earlier. */
export function endedBy(terms: Terms, content: Grammar, mark: string | number): Grammar {
  const end = marker(terms, mark);
  const whole = terms.pair(content, end);
  if (typeof mark === "number") return whole;
  return terms.combine("except", whole, terms.sequence(terms.anything, end, terms.anySymbol, terms.anything));
}

export function without(terms: Terms, content: Grammar, text: string): Grammar {
  const holdsText = terms.sequence(terms.anything, terms.literal(text), terms.anything);
  return terms.combine("except", content, holdsText);
}

export function matches(style: StringStyle, text: string, pattern: Pattern): boolean {
  return style.content([{ texts: new Set([text]), patterns: [pattern] }]).kind !== "never";
}

function contents(terms: Terms, spelling: Spelling, otherSpellings: Grammar): Omit<StringStyle, "enclose"> {
  const character = spelling.oneOf(EVERY_CHARACTER);
  const patterns = new Map<string, Grammar>();
  const matching = (pattern: Pattern) => {
    const key = `${pattern.flags}/${pattern.source}`;
    const term = patterns.get(key) ?? patternGrammar(terms, spelling, pattern);
    patterns.set(key, term);
    return term;
  };
  // Many properties may refer to one long enum.
  const enums = new Map<ReadonlySet<string>, Grammar>();
  const among = (texts: ReadonlySet<string>) => {
    const term = enums.get(texts) ?? terms.texts([...texts].map(spelling.spell));
    enums.set(texts, term);
    return term;
  };
  const content = (rules: Rules[], anyCharacter: Grammar) => {
    const min = Math.max(0, ...rules.map(({ minLength = 0 }) => minLength));
    const max = Math.min(...rules.map(({ maxLength = Infinity }) => maxLength));
    const texts = commonTexts(rules);
    const demands = [
      ...(texts ? [among(texts)] : []),
      ...rules.flatMap(({ patterns = [] }) => patterns.map(matching)),
    ];
    if (demands.length === 0 || min > 0 || max < Infinity) demands.push(terms.repeat(anyCharacter, min, max));
    return demands.reduce((left, right) => terms.combine("both", left, right));
  };
  return {
    content: (rules) => content(rules, character),
    looseContent: (rules) => content(rules, terms.choice([character, otherSpellings])),
  };
}
