/** A checkpoint whose scoring head cannot be read still does what it can without one. */
import { type ErrorCode, ShaderLMError } from "../../error.ts";
import type { Model, Task } from "../task.ts";

const FILE_FAULTS: readonly ErrorCode[] = [
  "missing-tensor",
  "invalid-tensor",
  "invalid-config",
  "unsupported-config",
  "invalid-file",
];

export const isFileFault = (error: unknown): error is ShaderLMError =>
  error instanceof ShaderLMError && FILE_FAULTS.includes(error.code);

/** Warns that the model only does `task`. `reason` is a sentence. */
export function headless(model: Model, task: Task, reason: string): Task {
  const message = `The scoring head cannot be loaded, so this is only ${task.description}. ${reason}`;
  model.onWarning?.({ code: "unused-head", message });
  return task;
}
