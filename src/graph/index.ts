/** All that a model may use. */
export { ShaderLMError } from "../error.ts";
export { Graph } from "./builder.ts";
export type { Activation, Norm, Operation, Rope, Tensor } from "./operations.ts";
export { type Catalog, Scope } from "./scope.ts";
export { concatenateRows, everyOtherRow, filled, sliceRows, stackExperts, type Weight } from "./weight.ts";
