/** The decode programs, one for each number of rows. All but the first compile on first need, while decode goes on. */
import type { Program } from "../compiler/compile.ts";
import { hasCode } from "../error.ts";
import type { BoundProgram } from "../runtime/executor.ts";
import type { Programs } from "../runtime/load.ts";
import { needsSelfTest, testKernels } from "../runtime/self-test.ts";

export class DecodePrograms {
  readonly #programs: Programs<string>;
  readonly #all: readonly Program[];
  readonly #compiling = new Map<Program, Promise<void>>();
  readonly #failures = new Map<Program, unknown>();
  /** In rising order of rows. */
  readonly #ready: BoundProgram[];

  /** `all` is in rising order of rows, and `first` is the first of them. */
  constructor(programs: Programs<string>, all: readonly Program[], first: BoundProgram) {
    this.#programs = programs;
    this.#all = all;
    this.#ready = [first];
  }

  /** The most rows that can decode now. */
  get maxRows(): number {
    return (this.#ready.at(-1) as BoundProgram).target.tokens;
  }

  /** The rows of each program that is ready, and of each that has not failed, in rising order. */
  get readyRows(): number[] {
    return this.#ready.map(({ target }) => target.tokens);
  }

  get usableRows(): number[] {
    return this.#usable().map(({ target }) => target.tokens);
  }

  /** The smallest program that is ready and takes these rows, which are at most `maxRows`. */
  for(rows: number): BoundProgram {
    return this.#ready.find(({ target }) => target.tokens >= rows) as BoundProgram;
  }

  /** Compiles the smallest program that takes this many rows, or else the largest, of those that have not failed. */
  async prepare(rows: number): Promise<void> {
    const usable = this.#usable();
    const program = usable.find(({ target }) => target.tokens >= rows) ?? (usable.at(-1) as Program);
    if (program.target.tokens === 1) return;
    if (!this.#compiling.has(program))
      this.#compiling.set(
        program,
        this.#compile(program).catch((error) => this.#giveUp(program, error)),
      );
    return this.#compiling.get(program);
  }

  /** Lets the programs that failed for lack of memory be tried again. */
  forgetShortage(): void {
    for (const [program, error] of this.#failures)
      if (hasCode(error, "out-of-memory")) this.#failures.delete(program);
  }

  #usable(): Program[] {
    return this.#all.filter((program) => !this.#failures.has(program));
  }

  #giveUp(program: Program, error: unknown): void {
    this.#failures.set(program, error);
    this.#compiling.delete(program);
    // `onWarning` belongs to the load, which is over.
    if (!(["out-of-memory", "device-lost", "disposed"] as const).some((code) => hasCode(error, code)))
      console.warn(`shaderlm: the decode program for ${program.target.tokens} rows failed. ${error}`);
  }

  async #compile(program: Program): Promise<void> {
    const { executor } = this.#programs;
    const { target, launches } = program;
    await executor.grow("rows", target.tokens);
    if (needsSelfTest(executor.device)) await testKernels(this.#programs, [program]);
    const dispatches = await executor.bind(launches);
    this.#ready.push({ target, dispatches });
    this.#ready.sort((a, b) => a.target.tokens - b.target.tokens);
  }
}
