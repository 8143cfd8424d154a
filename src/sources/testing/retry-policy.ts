import { RETRY_POLICIES } from "../connection.ts";

const USUAL = structuredClone(RETRY_POLICIES);

/** Gives every later request this policy, or with no argument the usual one again. */
export function setRetryPolicy(policy) {
  for (const phase of Object.keys(RETRY_POLICIES)) RETRY_POLICIES[phase] = policy ?? USUAL[phase];
}
