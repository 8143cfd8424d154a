import type { Range } from "../ranges.ts";
import type { RemoteFile } from "../remote-file.ts";
import type { CachedFile } from "./cached-file.ts";
import type { Copy } from "./checker.ts";

/** A file that a load has opened. */
export interface Entry extends RemoteFile {
  readonly path: string;
  readonly file: CachedFile;
  /** A small file is read whole, and checked as it is read. */
  isSmall?: boolean;
  copies: Copy[];
  /** The ranges that the load has read. */
  readonly used: Range[];
}
