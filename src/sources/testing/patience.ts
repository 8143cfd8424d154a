import { PATIENCE } from "../connection.ts";

const USUAL = structuredClone(PATIENCE);

/** Gives every later request this patience, or with no argument the usual one again. */
export function setPatience(patience) {
  for (const phase of Object.keys(PATIENCE)) PATIENCE[phase] = patience ?? USUAL[phase];
}
