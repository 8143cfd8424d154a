/** All that a model may use. */
export { Graph } from "./builder.ts";
export { HEAD_MULTIPLE, requireThat } from "./checks.ts";
export type { Activation, Cache, Norm, Operation, Rope, Scoring, Tensor } from "./operations.ts";
export { type Catalog, Scope } from "./scope.ts";
export { concatenateRows, everyOtherRow, filled, sliceRows, stackExperts, type Weight } from "./weight.ts";
