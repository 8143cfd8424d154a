/** What the test hands to the program, as JSON in its one argument. */
import { join } from "node:path";

export interface Inputs {
  /** A tiny random Mistral, whose tokens are bytes. */
  chatFolder: string;
  /** A tiny random DistilBERT. */
  embeddingFolder: string;
  scratchFolder: string;
  /** One gated repository: its main branch holds the embedding model, and `chatRevision` the chat model. */
  hub: { url: string; id: string; accessToken: string; chatRevision: string };
}

export const { chatFolder, embeddingFolder, scratchFolder, hub }: Inputs = JSON.parse(process.argv[2] ?? "");

export const scratch = (name: string): string => join(scratchFolder, name);

/** Other tests compile the shaders for these options, which takes a software GPU seconds. */
export const PORTABLE = { quantization: "none", kernels: "portable" } as const;
