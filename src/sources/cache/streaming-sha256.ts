/** A file of its own, so that a page fetches this one hash of the library, and only to check a download. */
import { sha256 } from "@noble/hashes/sha2.js";

export const createSha256 = sha256.create;
