import source from "./bf16.wgsl?raw";
import floating from "./floating.wgsl?raw";
import type { Format } from "./format.ts";

export const bf16: Format = { name: "bf16", words: 4, fragments: [floating, source] };
