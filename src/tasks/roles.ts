/** What a graph is loaded for: to generate, to embed, or to run on plain tensors. All the rest of a load is alike. */
import type { Compiled, CompiledBase } from "../compiler/compile.ts";
import { compileToFit } from "../compiler/fit.ts";
import { Runner } from "../generation/runner.ts";
import type { Executor } from "../runtime/executor.ts";
import type { Pacer } from "../runtime/pacer.ts";
import { bindPrograms, type DeviceChoices } from "../runtime/programs.ts";
import type { Blueprint } from "./blueprint.ts";
import type { Embedder } from "./embed/embedder.ts";
import type { EmbedderBlueprint } from "./embed/task.ts";

export interface Role<Code extends CompiledBase, Work> {
  /** Refuses a graph that would not fit. */
  compile(choices: DeviceChoices): Code;
  /** Runs while the weights download. It gives what starts the work, once they are there. */
  bind(executor: Executor, compiled: Code): Promise<(pacer: Pacer) => Work>;
}

export type ModelCode = CompiledBase & Pick<Compiled, "vocabularySize">;

export function roleOf(blueprint: Blueprint | EmbedderBlueprint): Role<ModelCode, Runner | Embedder> {
  return "role" in blueprint ? blueprint.role : generating(blueprint);
}

function generating({ operations, logits, contextLength }: Blueprint): Role<Compiled, Runner> {
  return {
    compile: (choices) => compileToFit(operations, logits, { ...choices, contextLength }),
    async bind(executor, compiled) {
      const programs = await bindPrograms(executor, compiled);
      return (pacer) => new Runner(programs, pacer);
    },
  };
}
