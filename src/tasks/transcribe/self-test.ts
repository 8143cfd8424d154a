/** The self-test of cross attention: the encoder's kernel stores a window's keys, and each of the decoder's reads them. */
import { activation } from "../../../kernels/resources.ts";
import type { Program } from "../../compiler/compile.ts";
import { select } from "../../compiler/select.ts";
import type { Attention, StoreHeads } from "../../graph/operations.ts";
import type { Programs } from "../../runtime/load.ts";
import { TOLERANCES } from "../../runtime/self-test/attention.ts";
import { dot, largest, type Placed, Trial } from "../../runtime/self-test/trial.ts";

/** Scores are then several nats apart, so that the answer is not a mean of values near zero. */
const INPUT_SIZE = 2;

/** The first operation of this kind on a cache of cross attention. */
function crossIn<Found extends Attention | StoreHeads>({ launches, target }: Program, kind: Found["kind"]) {
  const found = launches.find(
    ({ operation }) => operation?.kind === kind && (operation as Found).cache.crossLength,
  );
  return found ? [{ operation: found.operation as Found, target }] : [];
}

export async function testCrossAttention({ compiled, executor }: Programs<string>): Promise<void> {
  const programs = Object.values(compiled.stages).flat();
  const [writer] = programs.flatMap((program) => crossIn<StoreHeads>(program, "storeHeads"));
  const readers = programs.flatMap((program) => crossIn<Attention>(program, "attention"));
  const trial = new Trial(executor);
  try {
    const stored = await storeKeys(trial, writer as Placed<StoreHeads>);
    for (const reader of readers) await testReader(trial, reader, stored);
  } finally {
    trial.executor.destroy();
  }
}

/** Returns the rows of keys and values. */
async function storeKeys(trial: Trial, { operation, target }: Placed<StoreHeads>): Promise<Float32Array> {
  const writing = await trial.bind(select([operation], target), 1);
  const stored = trial.fill(activation(operation.input, target), INPUT_SIZE);
  trial.run(writing, { position: 0, tokens: target.tokens });
  return stored;
}

async function testReader(trial: Trial, reader: Placed<Attention>, stored: Float32Array): Promise<void> {
  const { input, output, cache, scoreScale } = reader.operation;
  const { headSize, crossLength = 0 } = cache;
  // Programs name their tensors alike, so each reader's get new ids.
  const own = (id: number) => ({ ...output, id: -(2 * reader.target.tokens + id) });
  const attention = { ...reader.operation, input: own(0), output: own(1) };
  const reading = await trial.bind(select([attention], reader.target), 1);
  const queries = trial.fill(activation(attention.input, reader.target), INPUT_SIZE);
  const { tokens } = reader.target;
  trial.run(reading, { position: 0, tokens });

  // The last head of the last token.
  const first = tokens * input.width - headSize;
  const query = queries.subarray(first, first + headSize);
  const headAt = (position: number, half: number) =>
    stored.subarray((2 * position + half + 1) * input.width - headSize).subarray(0, headSize);
  const weights = Array.from({ length: crossLength }, (_, key) =>
    Math.exp(scoreScale * dot(query, headAt(key, 0))),
  );
  const total = weights.reduce((sum, weight) => sum + weight);
  const values = query.map(
    (_, i) => weights.reduce((sum, weight, key) => sum + weight * (headAt(key, 1)[i] as number), 0) / total,
  );
  const slack = TOLERANCES[reader.target.kvQuantization ?? "none"] * largest(values);
  await trial.expect(activation(attention.output, reader.target), [{ first, values, slack }]);
}
