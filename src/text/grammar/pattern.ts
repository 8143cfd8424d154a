/**
 * The grammar of the strings in which a regular expression finds a match. Each element is built together with
 * all that follows it, to the string's end, since `$` and lookaheads constrain that rest.
 */
import type { AST } from "@eslint-community/regexpp";
import { codePointsOf } from "./character-classes.ts";
import { EVERY_CHARACTER, type Spelling } from "./characters.ts";
import { type Pattern, parsePattern } from "./pattern-syntax.ts";
import type { Grammar, Terms } from "./terms.ts";

export function patternGrammar(terms: Terms, spelling: Spelling, { source, flags = "" }: Pattern): Grammar {
  const anyCharacter = spelling.oneOf(EVERY_CHARACTER);
  const anyRest = terms.repeat(anyCharacter, 0, Infinity);
  const classes = new Map<string, Grammar>();

  /** `isAtStart` says whether the match begins at the string's start, which `^` demands. */
  const anyOf = ({ alternatives }: { alternatives: AST.Alternative[] }, isAtStart: boolean, rest: Grammar) =>
    terms.choice(
      alternatives.map(({ elements }) =>
        elements.reduceRight((after, element) => build(element, isAtStart, after), rest),
      ),
    );

  function build(element: AST.Element, isAtStart: boolean, rest: Grammar): Grammar {
    switch (element.type) {
      case "Group":
      case "CapturingGroup":
        return anyOf(element, isAtStart, rest);
      case "Quantifier": {
        const { min, max } = element;
        if (min === 0 && max === 1) return terms.choice([build(element.element, isAtStart, rest), rest]);
        return terms.pair(terms.repeat(build(element.element, isAtStart, terms.empty), min, max), rest);
      }
      case "Assertion":
        if (element.kind === "lookahead")
          return terms.combine(element.negate ? "except" : "both", rest, anyOf(element, isAtStart, anyRest));
        if (element.kind === "start") return isAtStart ? rest : terms.never;
        // `readPattern` lets no other assertion through but `$`.
        return rest.canEnd ? terms.empty : terms.never;
      default: {
        const members = classes.get(element.raw) ?? spelling.oneOf(codePointsOf(terms, element, flags));
        classes.set(element.raw, members);
        return terms.pair(members, rest);
      }
    }
  }

  terms.spend(8 + (source.length >> 1));
  const pattern = parsePattern(source);
  return terms.choice([
    anyOf(pattern, true, anyRest),
    terms.sequence(anyCharacter, anyRest, anyOf(pattern, false, anyRest)),
  ]);
}
