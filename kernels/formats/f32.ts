import source from "./f32.wgsl?raw";
import floating from "./floating.wgsl?raw";
import type { Format } from "./format.ts";

export const f32: Format = { name: "f32", words: 8, fragments: [floating, source] };
