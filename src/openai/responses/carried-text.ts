/**
 * Text that travels in ids, so that nothing is stored. Unless it is given `store: false`, the AI SDK sends an earlier
 * message or reasoning back as an `item_reference`, which holds only the item's id.
 *
 * In a whole reply, that id ends in the item's text: `msg_1f:Hello`. In a stream, the id goes out before the text exists.
 * So the text follows in the ids of carriers: `cmp_9a.msg_1f:Hello`. A carrier is a `compaction` item, which the SDK
 * sends back and does not show. Before version 7 it ignores those, and gets `reasoning` items with no text instead.
 */
import { anObject, type Json } from "../../fields.ts";
import { newId } from "../ids.ts";
import type { OutputItem } from "./types.ts";

const ID = /^(?<carrier>cmp_[\da-f]{32}\.)?(?<itemId>(?:msg|rs)_[\da-f]{32})(?::|$)/;

export type CarrierType = "compaction" | "reasoning";

/** Undefined unless the client is the AI SDK, and takes its replies to be stored. Other clients get plain ids. */
export function carrierTypeFor({ store, input }: Json, headers: Headers): CarrierType | undefined {
  if (store === false) return undefined;
  const agent = headers.get("user-agent");
  if (agent?.includes("ai-sdk")) {
    // Version 7 of the SDK came with version 5 of its utilities.
    return Number(/provider-utils\/(\d+)/.exec(agent)?.[1]) >= 5 ? "compaction" : "reasoning";
  }
  // Over the network, Chromium drops a script's user agent. The SDK is then known by its key and its form of a message.
  const isOtherClient =
    !headers.has("authorization") ||
    headers.has("x-stainless-lang") ||
    (agent !== null && !agent.startsWith("Mozilla"));
  const isInItsForm = (item: unknown) =>
    anObject.accepts(item) && item.role === "user" && !item.type && Array.isArray(item.content);
  return !isOtherClient && Array.isArray(input) && input.some(isInItsForm) ? "reasoning" : undefined;
}

export const idWithText = (itemId: string, text: string) => `${itemId}:${text}`;

export function carrierOf(type: CarrierType, itemId: string, text: string): OutputItem {
  const id = `${newId("cmp_")}.${idWithText(itemId, text)}`;
  return type === "compaction"
    ? { type, id, encrypted_content: "" }
    : { type, id, status: "completed", summary: [] };
}

export const isCarrier = (id: string) => ID.exec(id)?.groups?.carrier !== undefined;

/**
 * Returns a function that gives the text of the item with an id, if `ids` carry any. It gives a carrier's text only
 * once, so that repeated references cannot multiply a request's size.
 */
export function readCarriedText(ids: string[]): (id: string) => string | undefined {
  const textIn = (id: string) => id.slice(id.indexOf(":") + 1);
  const carried = new Map<string, string>();
  // Not a set of whole ids: V8 hashes a long string by its length alone, so that would take quadratic time.
  const seen = new Set<string>();
  for (const id of ids) {
    const { carrier, itemId = "" } = ID.exec(id)?.groups ?? {};
    if (!carrier || seen.has(carrier)) continue;
    seen.add(carrier);
    carried.set(itemId, (carried.get(itemId) ?? "") + textIn(id));
  }
  return (id) => {
    if (ID.test(id) && id.includes(":")) return textIn(id);
    const text = carried.get(id);
    carried.delete(id);
    return text;
  };
}
