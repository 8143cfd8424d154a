/** Tool calling. Only a conversation with tools loads this. */
export { callsGrammar, freeTextGrammar } from "./grammar.ts";
export { adaptConversation } from "./history.ts";
export { mendCalls } from "./mend-calls.ts";
export { type CallReading, readCallMessage, readCalls, readThoughts } from "./read-calls.ts";
export { findSyntax } from "./syntaxes.ts";
