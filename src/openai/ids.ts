/** `prefix` and 32 random hex digits. A caller outside a secure context, such as a content script, has no `randomUUID`. */
export const newId = (prefix: string) =>
  crypto.getRandomValues(new Uint8Array(32)).reduce((id, byte) => id + (byte % 16).toString(16), prefix);
