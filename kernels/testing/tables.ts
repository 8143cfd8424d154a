import type { Case } from "./case.ts";

const modules = import.meta.glob<Case[]>("../*/cases.ts", { eager: true, import: "cases" });

/** Every kernel folder's cases, by the folder's name. */
export const TABLES: Record<string, Case[]> = Object.fromEntries(
  Object.entries(modules).map(([path, cases]) => [path.split("/").at(-2), cases]),
);
