/**
 * PEFT's `rank_pattern` and `alpha_pattern`: regular expressions that match the end of a module's name. They come from
 * a file, so they never reach the built-in engine, which backtracks. This matcher follows all positions at once,
 * with a limit on its steps.
 */
import { type AST, RegExpParser } from "@eslint-community/regexpp";

const MAX_PATTERN_LENGTH = 1000;
/** A pattern such as `.*\.q_proj` takes some 200 steps for each module. */
const MAX_STEPS = 3e6;
/** A module's own name, as PEFT lists thousands of them when it chooses the ranks. Comparing one is cheap. */
const PLAIN = /^[\w.]*$/;
const PLAIN_STEPS = 0.1;

const PYTHON_SPELLINGS: Partial<Record<string, string>> = { "(?P<": "(?<", "\\A": "^", "\\Z": "$" };

type Node = AST.Pattern | AST.Element;

/** Returns a function that gives the first pattern to match a name. `refuse` completes "The pattern ...". */
export function firstMatch(
  patterns: readonly string[],
  refuse: (pattern: string, reason: string) => never,
): (name: string) => string | undefined {
  const classes = new Map<Node, RegExp>();
  let steps = 0;

  function spend(count: number, pattern: string): void {
    steps += count;
    if (steps > MAX_STEPS) refuse(pattern, "takes too long to match");
  }

  function parse(pattern: string): AST.Pattern | undefined {
    if (pattern.length > MAX_PATTERN_LENGTH) refuse(pattern, `is over ${MAX_PATTERN_LENGTH} characters long`);
    if (PLAIN.test(pattern)) return undefined;
    spend(20 * pattern.length, pattern);
    const source = pattern.replace(/\\.|\(\?P</gs, (python) => PYTHON_SPELLINGS[python] ?? python);
    try {
      return new RegExpParser().parsePattern(source);
    } catch {
      return refuse(pattern, "is not a regular expression that can be read here");
    }
  }

  function matches(pattern: string, root: AST.Pattern, name: string, starts: number[]): boolean {
    /** The positions at which a node can end, if it begins at one of `from`. */
    function advance(node: Node, from: number[]): number[] {
      spend(from.length + 1, pattern);
      switch (node.type) {
        case "Character":
          return from.filter((at) => name.charCodeAt(at) === node.value).map((at) => at + 1);
        case "CharacterClass":
        case "CharacterSet": {
          // One character's test cannot backtrack.
          const test = classes.get(node) ?? new RegExp(node.raw);
          classes.set(node, test);
          return from.filter((at) => test.test(name.charAt(at))).map((at) => at + 1);
        }
        case "Pattern":
        case "CapturingGroup":
          return anyOf(node.alternatives, from);
        case "Group":
          return node.modifiers ? refuse(pattern, "sets flags") : anyOf(node.alternatives, from);
        case "Quantifier":
          return repeat(node, from);
        case "Assertion":
          return from.filter((at) => holds(node, at));
        default:
          return refuse(pattern, "has a backreference");
      }
    }

    function anyOf(alternatives: readonly AST.Alternative[], from: number[]): number[] {
      const ends = alternatives.flatMap(({ elements }) => {
        let positions = from;
        spend(from.length + 8, pattern);
        for (const element of elements) {
          positions = advance(element, positions);
          if (positions.length === 0) break;
        }
        return positions;
      });
      return [...new Set(ends)];
    }

    function repeat({ element, min, max }: AST.Quantifier, from: number[]): number[] {
      const ends = new Set(min === 0 ? from : []);
      for (let count = 1, fresh = from; count <= max && fresh.length > 0; count++) {
        fresh = advance(element, fresh).filter((at) => !ends.has(at));
        if (count >= min) for (const at of fresh) ends.add(at);
      }
      return [...ends];
    }

    function holds(node: AST.Assertion, at: number): boolean {
      const isWord = (index: number) => /\w/.test(name.charAt(index));
      switch (node.kind) {
        case "lookahead":
          return anyOf(node.alternatives, [at]).length > 0 !== node.negate;
        case "lookbehind":
          return anyOf(node.alternatives, [...Array(at + 1).keys()]).includes(at) !== node.negate;
        case "word":
          return (isWord(at - 1) !== isWord(at)) !== node.negate;
        default:
          return at === (node.kind === "start" ? 0 : name.length);
      }
    }

    return advance(root, starts).includes(name.length);
  }

  function matchesPlain(pattern: string, name: string, starts: number[]): boolean {
    spend(PLAIN_STEPS, pattern);
    const start = name.length - pattern.length;
    if (!starts.includes(start)) return false;
    let left = pattern.length;
    while (left > 0 && (pattern[left - 1] === "." || pattern[left - 1] === name[start + left - 1])) left--;
    return left === 0;
  }

  const parsed = patterns.map((pattern) => [pattern, parse(pattern)] as const);
  return (name) => {
    // PEFT matches `(.*\.)?(pattern)$`: from the name's start, or after any of its dots.
    const starts = [0, ...[...name.matchAll(/\./g)].map(({ index }) => index + 1)];
    return parsed.find(([pattern, root]) =>
      root ? matches(pattern, root, name, starts) : matchesPlain(pattern, name, starts),
    )?.[0];
  };
}
