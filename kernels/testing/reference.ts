/**
 * What each operation means, in float64 and as plainly as it can be said. It takes the graph as it was
 * built, so it knows nothing of fusion, layouts or rings. A tensor is a list of rows.
 */
import type { Operation, Tensor } from "../../src/graph/operations.ts";
import type { Weight } from "../../src/graph/weight.ts";

type Rows = number[][];

const range = (length: number) => Array.from({ length }, (_, index) => index);
const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);
const dot = (a, b) => a.reduce((total, value, index) => total + value * b[index], 0);
const runsOf = (row: number[], size: number) =>
  range(row.length / size).map((run) => row.slice(run * size, (run + 1) * size));

export function softmax(scores: number[]): number[] {
  const peak = scores.reduce((a, b) => Math.max(a, b));
  const weights = scores.map((score) => Math.exp(score - peak));
  const total = sum(weights);
  return weights.map((weight) => weight / total);
}

const ACTIVATIONS = {
  silu: (x) => x / (1 + Math.exp(-x)),
  geluTanh: (x) => 0.5 * x * (1 + Math.tanh(Math.sqrt(2 / Math.PI) * (x + 0.044715 * x ** 3))),
};

const FORMULAS = {
  add: (x, _, y) => x + y,
  multiply: (x, _, y) => x * y,
  scale: (x, { constant }) => x * constant,
  softCap: (x, { constant }) => constant * Math.tanh(x / constant),
  activate: (x, { activation }) => ACTIVATIONS[activation](x),
};

/** Gives a function that runs one step after another. `values` holds the checkpoint's tensors. */
export function reference(operations: readonly Operation[], values: Map<string, Float32Array>) {
  const caches = new Map<number, { keys: Rows; values: Rows }[]>();

  function rowOf({ pieces, columns }: Weight, row: number, expert = 0) {
    const { tensor, sourceRow } = pieces[expert];
    return values.get(tensor).subarray((sourceRow + row) * columns, (sourceRow + row + 1) * columns);
  }

  return ({
    positions,
    tokens,
    rows,
  }: {
    positions: number[];
    tokens: number[];
    rows: Map<Tensor, Rows>;
  }) => {
    const results = new Map(rows);
    const read = (tensor: Tensor) => results.get(tensor);

    const meanings = {
      embed: ({ weight }) => tokens.map((token) => [...rowOf(weight, token)]),

      rmsNorm: ({ input, norm: { gain, epsilon } }) =>
        read(input).map((row) =>
          runsOf(row, gain.rows).flatMap((run) => {
            const size = Math.sqrt(dot(run, run) / run.length + epsilon);
            return run.map((x, index) => (x / size) * (rowOf(gain, index)[0] + (gain.addend ?? 0)));
          }),
        ),

      linear: ({ input, weight, bias, routing, output }) =>
        range(tokens.length * output.rowsPerToken).map((row) => {
          const x = read(input)[Math.floor((row * input.rowsPerToken) / output.rowsPerToken)];
          const expert = routing ? read(routing)[row][0] : 0;
          return range(weight.rows).map(
            (i) => dot(x, rowOf(weight, i, expert)) + (bias ? rowOf(bias, i)[0] : 0),
          );
        }),

      rotate: ({ input, rope: { frequencies, magnitude } }) =>
        read(input).map((row, token) => {
          const half = frequencies.length;
          return runsOf(row, 2 * half).flatMap((head) =>
            head.map((x, index) => {
              const angle = Math.fround(positions[token] * frequencies[index % half]);
              const partner = index < half ? -head[index + half] : head[index - half];
              return magnitude * (x * Math.cos(angle) + partner * Math.sin(angle));
            }),
          );
        }),

      concatenate: ({ inputs }) => tokens.map((_, row) => inputs.flatMap((input) => read(input)[row])),

      storeHeads({ input, cache: { id, heads, headSize }, output }) {
        if (!caches.has(id)) caches.set(id, []);
        return read(input).map((row, token) => {
          const stored = runsOf(row.slice(output.width), headSize);
          caches.get(id)[positions[token]] = { keys: stored.slice(0, heads), values: stored.slice(heads) };
          return row.slice(0, output.width);
        });
      },

      attention: ({ input, cache, scoreScale, softCap }) =>
        read(input).map((row, token) => {
          const upToNow = caches.get(cache.id).slice(0, positions[token] + 1);
          const seen = cache.window ? upToNow.slice(-cache.window) : upToNow;
          return runsOf(row, cache.headSize).flatMap((query, head, queries) => {
            const keyHead = Math.floor((head * cache.heads) / queries.length);
            const scores = seen.map(({ keys }) => scoreScale * dot(query, keys[keyHead]));
            const weights = softmax(softCap ? scores.map((x) => softCap * Math.tanh(x / softCap)) : scores);
            return query.map((_, index) =>
              seen.reduce((total, { values }, key) => total + weights[key] * values[keyHead][index], 0),
            );
          });
        }),

      route: ({ input, renormalize, output }) =>
        read(input).flatMap((logits) => {
          const chances = softmax(logits);
          // The sort is stable, so the lower index wins a tie.
          const chosen = range(logits.length)
            .sort((a, b) => logits[b] - logits[a])
            .slice(0, output.rowsPerToken);
          const total = renormalize ? sum(chosen.map((expert) => chances[expert])) : 1;
          return chosen.map((expert) => [expert, chances[expert] / total]);
        }),

      mix: ({ input, routing }) =>
        range(tokens.length).map((token) => {
          const own = range(routing.rowsPerToken).map((choice) => token * routing.rowsPerToken + choice);
          return range(input.width).map((i) =>
            sum(own.map((row) => read(routing)[row][1] * read(input)[row][i])),
          );
        }),

      elementwise: ({ input, formula }) =>
        read(input).map((values, row) =>
          values.map((x, column) => FORMULAS[formula.name](x, formula, read(formula.operand)?.[row][column])),
        ),
    };

    for (const operation of operations) results.set(operation.output, meanings[operation.kind](operation));
    return results;
  };
}
