/**
 * `oneOf` is enforced as `anyOf`, which is right only if nothing written for one branch is valid by another.
 * Two objects that overlap can often be separated by writing less: a tag that has a default is always written,
 * or a key that the other branch requires never is.
 */
import { alternativesFinder } from "./alternatives.ts";
import { constantOf, overlapFinder } from "./overlap.ts";
import { declaredKeys, requiredKeys, rulesOf } from "./rules.ts";
import { createSchema, type Rules, reachableFrom, refuse, type Schema } from "./schema.ts";
import type { Terms } from "./terms.ts";

/** Two branches of a `oneOf` that one value may fit. */
type Overlap = [earlier: Schema, later: Schema];

/** Narrows the branches of every `oneOf` under `root`, in place. Returns the overlaps that remain. */
export function separateBranches(terms: Terms, root: Schema): Overlap[] {
  const alternatives = alternativesFinder(terms);
  const mayExist = overlapFinder(terms, alternatives);
  const overlaps: Overlap[] = [];
  const narrowed = (branch: Schema, rules: Rules) => createSchema(branch.path, rules, [[branch]]);

  function keysOf(branch: Schema, select: (rules: Rules[]) => Iterable<string>): Set<string> {
    const keys = alternatives([branch]).flatMap((way) => [...select(rulesOf(way))]);
    terms.spend(keys.length >> 3);
    return new Set(keys);
  }

  /** A part of `written` that has values and none that `other` admits. `own` has the rules beside the `oneOf`. */
  function apartFrom(own: Schema, written: Schema, other: Schema): Schema | undefined {
    if (!mayExist([own, written], [other])) return written;
    const theirs = keysOf(other, declaredKeys);
    const nothing = createSchema(written.path, { kinds: [] });
    const candidates: Rules[] = [
      ...[...keysOf(written, declaredKeys)]
        .filter((key) => theirs.has(key))
        .map((key) => ({ required: [key] })),
      ...[...keysOf(other, requiredKeys)].map((key) => ({ properties: new Map([[key, nothing]]) })),
    ];
    return candidates
      .map((rules) => narrowed(written, rules))
      .find((part) => !mayExist([own, part], [other]) && mayExist([own, part], []));
  }

  function separate({ path, rules, tag }: Schema, oneOf: Schema[]): Schema[] {
    terms.path = `${path}.oneOf`;
    const own = createSchema(path, rules);
    const branches = oneOf.map((schema) => {
      const ways = alternatives([schema]);
      // A parser that goes by the discriminator needs the tag, even where the branches differ without it.
      const isTagged = tag !== undefined && keysOf(schema, declaredKeys).has(tag);
      const written = isTagged ? narrowed(schema, { required: [tag] }) : schema;
      return { schema, written, constant: ways.length === 1 ? constantOf(ways.flat()) : undefined };
    });
    branches.forEach((one, index) => {
      terms.spend(index >> 6);
      for (const other of branches.slice(0, index)) {
        if (one.constant !== undefined && other.constant !== undefined && one.constant !== other.constant)
          continue;
        terms.spend(1);
        // One check settles most pairs.
        if (!mayExist([], [own, one.schema, other.schema])) continue;
        const mine = apartFrom(own, one.written, other.schema);
        const theirs = mine && apartFrom(own, other.written, one.schema);
        if (mine && theirs) [one.written, other.written] = [mine, theirs];
        else overlaps.push([other.schema, one.schema]);
      }
    });
    return branches.map(({ written }) => written);
  }

  // Nothing is narrowed until all is checked, since a nested `oneOf` must judge values by its whole branches.
  const results = [...reachableFrom(root)].map((schema) => ({
    oneOf: schema.oneOf,
    written: schema.oneOf && separate(schema, schema.oneOf),
  }));
  for (const { oneOf, written = [] } of results) oneOf?.splice(0, Infinity, ...written);
  return overlaps;
}

/**
 * Where a branch has a keyword that is left to the model, that keyword may be what tells the two apart, so the
 * overlap is left to the model too. Call this once the grammar is built, when all such keywords are known.
 */
export function refuseOverlaps(terms: Terms, overlaps: Overlap[]): void {
  for (const [earlier, later] of overlaps) {
    const schemas = [...reachableFrom(earlier, later)];
    terms.spend(schemas.length);
    if (!schemas.some(({ isLoose }) => isLoose))
      refuse(later.path, `admits values that ${earlier.path} admits too, which is not supported: use anyOf`);
  }
}
