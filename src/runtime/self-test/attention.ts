/** Tests an attention together with the kernel that writes its KV cache, on one sequence from position zero. */
import { clamp } from "../../../kernels/arithmetic.ts";
import { activation, ropeTable, spans, vector } from "../../../kernels/resources.ts";
import type { Program } from "../../compiler/compile.ts";
import { select } from "../../compiler/select.ts";
import type { Attention, StoreHeads } from "../../graph/operations.ts";
import { dot, largest, normFactor, type Placed, type Trial } from "./trial.ts";

/** Past the first tile of keys, which is longer in decode. */
const TOKENS = { prefill: 70, decode: 160 };
/** Relative to a head's largest value, by the KV cache's format. Correct kernels stay well within it. */
export const TOLERANCES = { none: 0.02, q8: 0.2 };

/** The operation that writes a chunk to this attention's KV cache. For decode, it is taken from a prefill program. */
export function writerOf(
  { cache }: Attention,
  own: Program,
  programs: readonly Program[],
): (Placed<StoreHeads> & { name: string }) | undefined {
  for (const { launches, target } of own.target.decoding ? programs : [own]) {
    if (target.decoding || target.packed !== own.target.packed) continue;
    if (own.target.decoding && target.tokens < Math.min(TOKENS.decode, target.chunkTokens)) continue;
    for (const { name, operation } of launches)
      if (operation?.kind === "storeHeads" && operation.cache === cache) return { name, operation, target };
  }
  return undefined;
}

export async function testAttention(
  trial: Trial,
  reader: Placed<Attention>,
  writer: Placed<StoreHeads>,
): Promise<void> {
  const { operation, target } = reader;
  const { cache, scoreScale, softCap, positionScale, stores, output } = operation;
  const { headSize, window = Infinity } = cache;
  // With a user's extreme constants, keys of a useful size would underflow f16.
  const epsilons = [operation, writer.operation].map(({ norm }) => norm?.epsilon ?? 0);
  if (Math.abs(scoreScale) > 1e3 || Math.max(...epsilons) > 1) return;
  const { decoding } = target;
  const most = decoding ? TOKENS.decode : TOKENS.prefill;
  const bind = ({ operation, target }: Placed<Attention | StoreHeads>) =>
    trial.bind(select([operation], target), most / target.tokens);
  const [writing, reading] = await Promise.all([bind(writer), bind(reader)]);

  const tokens = Math.min(most, target.contextLength, writer.target.tokens);
  const heads = output.width / headSize;
  // This size makes the scores about 1, so that many keys count.
  const size = Math.min(2, 1.5 / Math.sqrt(Math.abs(scoreScale) * Math.sqrt(headSize)));
  const written = fillHeads(trial, writer, size);
  const spansBuffer = spans(target);
  const oneSequence = new Uint32Array(2 * tokens).map((_, i) => (i % 2) * tokens);
  if (spansBuffer) trial.executor.write(spansBuffer, oneSequence);
  const [sinks, distanceBias] = [operation.sinks, operation.distanceBias].map(
    (weight) => weight && trial.fill(vector(weight), 1),
  );

  // A decode kernel that stores its own keys takes two steps, so that the second reads what the first wrote.
  const prefilled = stores ? Math.max(tokens - 2, 1) : tokens;
  trial.run(writing, { position: 0, tokens: prefilled });
  const isWritten = stores || (!decoding && operation.input === writer.operation.output);
  const queries = isWritten ? written : fillHeads(trial, reader, size);
  for (let position = decoding ? Math.min(prefilled, tokens - 1) : 0; position < tokens; ) {
    if (stores) trial.executor.write(activation(operation.input, target), written.rowAt(position));
    const step = { position, tokens: decoding ? 1 : tokens };
    trial.run(reading, step);
    position += step.tokens;
  }

  function attend(position: number, head: number): Float32Array {
    const query = queries.headAt(position, head);
    const keyHead = heads + Math.floor((head * cache.heads) / heads);
    const growth = positionScale
      ? positionScale.beta * Math.log1p(Math.floor(position / positionScale.period))
      : 0;
    const reach = operation.distanceBias ? (operation.distanceBias.rows / heads - 1) / 2 : 0;
    const end = operation.bidirectional ? Math.min(tokens, position + window) : position + 1;
    const sums = new Float32Array(headSize);
    let total = sinks ? Math.exp(sinks[head] as number) : 0;
    for (let key = Math.max(0, position + 1 - window); key < end; key++) {
      const score = scoreScale * (1 + growth) * dot(query, written.headAt(key, keyHead));
      const bias = distanceBias?.[(clamp(key - position, -reach, reach) + reach) * heads + head] ?? 0;
      const weight = Math.exp((softCap ? softCap * Math.tanh(score / softCap) : score) + bias);
      const value = written.headAt(key, keyHead + cache.heads);
      for (let i = 0; i < headSize; i++) sums[i] = (sums[i] as number) + weight * (value[i] as number);
      total += weight;
    }
    return sums.map((sum) => sum / total);
  }

  // Every third token reaches each row of a thread's registers. Two heads show that they find their own keys.
  const rows = decoding ? 1 : tokens;
  const answers = Array.from({ length: Math.ceil(rows / 3) + 1 }, (_, index) => {
    const [row, head] = [Math.min(3 * index, rows - 1), index % 2 ? heads - 1 : (heads - 1) >> 1];
    const values = attend(tokens - rows + row, head);
    const slack = TOLERANCES[target.kvQuantization ?? "none"] * largest(values);
    return { first: (row * heads + head) * headSize, values, slack };
  });
  const results = activation(output, target);
  await trial.expect(results, answers);

  // The variant for long contexts skipped these positions, so it is tested by repeating the last step.
  const last = { position: tokens - 1, tokens: 1 };
  for (const { skips, ...dispatch } of reading.filter(({ skips }) => skips?.(last))) {
    trial.executor.write(results, new Float32Array(output.width));
    trial.run([dispatch], last);
    await trial.expect(results, answers);
  }
}

/** Fills the rows of Q, K and V that an operation reads. `headAt` gives a head after its norm and RoPE. */
function fillHeads(trial: Trial, { operation, target }: Placed<Attention | StoreHeads>, size: number) {
  const { input, cache, norm, rope, output } = operation;
  const { headSize } = cache;
  const rows = trial.fill(activation(input, target), norm ? 2 : size);
  const gains = norm && trial.fill(vector(norm.gain), size);
  const table = rope && ropeTable(rope, target);
  const angles = table && trial.fill(table, 1);
  const stride = (table?.unitBytes ?? 0) / 4;
  const pairs = rope?.frequencies.length ?? 0;
  const bounds = [0, output.width, output.width + cache.heads * headSize, Infinity];
  const rowAt = (position: number) =>
    rows.subarray((target.decoding ? 0 : position) * input.width).subarray(0, input.width);

  function finish(position: number, first: number): Float32Array {
    const row = rowAt(position);
    // 0 is a query, 1 a key and 2 a value.
    const kind = bounds.findLastIndex((bound) => bound <= first);
    let head = row.subarray(first, first + headSize);
    if (norm && gains && (kind < 2 || norm.over === "allHeads")) {
      const isWhole = norm.over === "projections";
      const factor = normFactor(isWhole ? row.subarray(bounds[kind], bounds[kind + 1]) : head, norm.epsilon);
      head = head.map((x, i) => x * factor * (gains[(isWhole ? first : kind * headSize) + i] as number));
    }
    if (!angles || kind === 2) return head;
    return head.map((x, i) => {
      if (i >= 2 * pairs) return x;
      const cosine = stride * position + (i % pairs);
      const partner = i < pairs ? -(head[i + pairs] as number) : (head[i - pairs] as number);
      return x * (angles[cosine] as number) + partner * (angles[cosine + pairs] as number);
    });
  }

  const finished: Float32Array[] = [];
  const headAt = (position: number, head: number) =>
    (finished[head * TOKENS.decode + position] ??= finish(position, head * headSize));
  return { rowAt, headAt };
}
