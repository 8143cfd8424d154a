/**
 * A queue for a runner, like a fair read-write lock: work starts in order of arrival, shared work runs alongside
 * other shared work, and exclusive work runs alone. A runner that is lost is restored once for all that waits.
 */

/** Runs `work` when its turn comes. If the signal aborts before that, it rejects at once. */
export type InTurn<Runner> = <Result>(
  work: (runner: Runner) => Promise<Result>,
  signal?: AbortSignal,
) => Promise<Result>;

export interface Turns<Runner> {
  /** Starts once all earlier work has ended, and holds back all later work. */
  readonly inTurn: InTurn<Runner>;
  /** Waits only for earlier exclusive work. */
  readonly inSharedTurn: InTurn<Runner>;
}

export interface RunnerHolder<Runner> {
  /** Undefined while the runner is lost. */
  current(): Runner | undefined;
  /** Replaces a lost runner. No work runs meanwhile. If it fails, so does all that waits. */
  restore?(): Promise<void>;
}

/** Work rejects with this if its device was lost before it began, so that it can start on the next one. */
export class NotStarted extends Error {}

interface Turn<Runner> {
  readonly arrival: number;
  readonly isShared: boolean;
  run(runner: Runner): Promise<void>;
  fail(error: unknown): void;
}

export function takeTurns<Runner>(holder: RunnerHolder<Runner>): Turns<Runner> {
  let waiting = new Set<Turn<Runner>>();
  let arrivals = 0;
  let runningCount = 0;
  /** Whether what is running lets shared work join it. */
  let isOpen = false;

  function advance(): void {
    for (const turn of waiting) {
      const runner = holder.current();
      // A lost runner rejects its requests one by one, so it is restored only once none is running.
      if (runningCount > 0 && !(isOpen && turn.isShared && runner)) return;
      runningCount++;
      isOpen = turn.isShared && !!runner;
      if (runner) waiting.delete(turn);
      void (runner ? turn.run(runner) : restore()).then(() => {
        runningCount--;
        advance();
      });
    }
  }

  async function restore(): Promise<void> {
    try {
      await holder.restore?.();
      waiting = new Set([...waiting].sort((a, b) => a.arrival - b.arrival));
    } catch (error) {
      for (const turn of waiting) turn.fail(error);
    }
  }

  const queue =
    (isShared: boolean): InTurn<Runner> =>
    (work, signal) =>
      new Promise((resolve, reject) => {
        const stopWatching = () => signal?.removeEventListener("abort", leave);
        const turn: Turn<Runner> = {
          arrival: arrivals++,
          isShared,
          async run(runner) {
            stopWatching();
            try {
              resolve(await work(runner));
            } catch (error) {
              if (error instanceof NotStarted) wait();
              else reject(error);
            }
          },
          fail(error) {
            stopWatching();
            waiting.delete(turn);
            reject(error);
          },
        };
        // Exclusive work that is given up must not hold back the shared work behind it.
        function leave(): void {
          turn.fail(signal?.reason);
          queueMicrotask(advance);
        }
        function wait(): void {
          waiting.add(turn);
          if (signal?.aborted) leave();
          else signal?.addEventListener("abort", leave);
        }
        wait();
        advance();
      });

  return { inTurn: queue(false), inSharedTurn: queue(true) };
}
