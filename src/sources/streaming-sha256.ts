/** A separate module, so that a page fetches only this hash of the library, and only when it checks a download. */
import { sha256 } from "@noble/hashes/sha2.js";

export const createSha256 = sha256.create;
