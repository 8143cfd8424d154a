/** A signed URL has its secret in the query, or before the host. Nothing that is stored or reported may hold it. */

/** The address without its query, fragment, user and password. */
export function bareAddress(address: string): string {
  return withoutUser(address.trim().replace(/[?#].*/s, ""));
}

/** Removes the same from every address that a message quotes. */
export function withoutSecrets(message: string): string {
  return withoutUser(message.replace(/(?<=[\w/])\?[^\s"]+/g, ""));
}

/** Whether the address has a user name or password. Browsers refuse to fetch such an address. */
export function hasUser(address: string): boolean {
  return /^\s*https?:\/\/[^/?#]*@/i.test(address);
}

const withoutUser = (text: string) => text.replace(/(?<=^|"|:\/\/)[^\s/"]*@/g, "");
