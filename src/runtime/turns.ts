/** Runs `work` once all earlier work has ended, unless the signal has aborted by then. */
export type InTurn<Given> = <Result>(
  work: (given: Given) => Promise<Result>,
  signal?: AbortSignal,
) => Promise<Result>;

/** Requests run one at a time, in order. Each is given what `prepare` returns when its turn comes. */
export function takeTurns<Given>(prepare: () => Promise<Given>): InTurn<Given> {
  let last: Promise<unknown> = Promise.resolve();
  return (work, signal) => {
    const result = last.then(async () => {
      signal?.throwIfAborted();
      return work(await prepare());
    });
    last = result.catch(() => {});
    return result;
  };
}

/** Work rejects with this if its device was lost before it began, so that it can start on the next one. */
export class NotStarted extends Error {}
