/**
 * Assigns activations to a pool of buffers by when they are live. Whole buffers are needed, since WebGPU
 * does not let a dispatch read and write one buffer through two bindings, even at disjoint ranges.
 */
import { type Launch, rebind } from "../../kernels/launch.ts";
import { type Resource, scratch } from "../../kernels/resources.ts";

interface Lifetime {
  readonly name: string;
  readonly bytes: number;
  readonly first: number;
  readonly last: number;
}

/** Replaces each program's activations by pool buffers. Programs share the pool, since no two run at once. */
export function plan<Program extends { launches: readonly Launch[] }>(
  programs: readonly Program[],
  poolName = "pool",
): Program[] {
  const poolBytes: number[] = [];
  const assignments = programs.map(({ launches }) => assign(lifetimesOf(launches), poolBytes));
  const pool = poolBytes.map((bytes, index) => scratch(`${poolName}${index}`, bytes));
  return programs.map((program, index) => {
    const pooled = (resource: Resource) =>
      resource.kind === "activation" ? pool[assignments[index]?.get(resource.name) ?? -1] : resource;
    return { ...program, launches: rebind(program.launches, pooled) };
  });
}

function lifetimesOf(launches: readonly Launch[]): Lifetime[] {
  const lifetimes = new Map<string, Lifetime>();
  for (const [index, { bindings }] of launches.entries()) {
    for (const resource of Object.values(bindings)) {
      if (resource?.kind !== "activation") continue;
      const { name, bytes } = resource;
      lifetimes.set(name, { name, bytes, first: lifetimes.get(name)?.first ?? index, last: index });
    }
  }
  return [...lifetimes.values()];
}

/** First-fit decreasing: each tensor gets the first buffer that is free for its lifetime. Grows `poolBytes` to fit. */
function assign(lifetimes: readonly Lifetime[], poolBytes: number[]): Map<string, number> {
  const tenants: Lifetime[][] = [];
  const assignment = new Map<string, number>();
  for (const lifetime of lifetimes.toSorted((a, b) => b.bytes - a.bytes)) {
    const overlaps = (other: Lifetime) => other.first <= lifetime.last && lifetime.first <= other.last;
    let index = 0;
    while (tenants[index]?.some(overlaps)) index++;
    tenants[index] = [...(tenants[index] ?? []), lifetime];
    poolBytes[index] = Math.max(poolBytes[index] ?? 0, lifetime.bytes);
    assignment.set(lifetime.name, index);
  }
  return assignment;
}
