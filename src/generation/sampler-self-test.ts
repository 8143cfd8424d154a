/** The sampler's part of the self-test: known logits, of which a few scattered tokens lead, through every stage. */
import { PICKED_SLOTS, SAMPLER_STAGES, type SamplerKernels } from "../../kernels/sample/sample.ts";
import { readOnce } from "../gpu/readback.ts";
import { type Executor, recordPass } from "../runtime/executor.ts";
import { miscomputed } from "../runtime/self-test/trial.ts";
import { createSampler, type Picks, type SamplerRequest } from "./sampler.ts";
import { GREEDY, type Sampling } from "./types.ts";

/** How far each leader's logit is below the best. The third and the fourth share a coarse bin of the histogram. */
const DEPTHS = [0, 0.06, 0.13, 0.135, 0.2];
/** The best logit is 2, and that of all but the leaders is this. */
const OTHERS = -3;
/** Three tokens of nearly equal chances all come up in this many draws, but for one seed in ten million. */
const DRAWS = PICKED_SLOTS;
const PLAIN: Sampling = { ...GREEDY, temperature: 1, seed: 1 };

/** It borrows the model's own buffers, which each request writes anew. Rejects with "gpu-error" if a stage miscomputes. */
export async function testSampler(
  executor: Executor,
  kernels: SamplerKernels,
  vocabularySize: number,
): Promise<void> {
  if (vocabularySize < DEPTHS.length) return;
  const sampler = await createSampler(executor, kernels, vocabularySize);
  const leaderAt = (rank: number) => vocabularySize - 1 - Math.floor((rank * vocabularySize) / DEPTHS.length);
  const ranksOf = (tokens: readonly number[]) => tokens.map((token) => leaders.indexOf(token));
  const leaders = DEPTHS.map((_, rank) => leaderAt(rank));
  const logits = new Float32Array(vocabularySize).fill(OTHERS);
  for (const [rank, token] of leaders.entries()) logits[token] = 2 - (DEPTHS[rank] as number);
  executor.write(kernels.buffers.logits, logits);
  const total = DEPTHS.reduce(
    (sum, depth) => sum + Math.exp(2 - depth) - Math.exp(OTHERS),
    vocabularySize * Math.exp(OTHERS),
  );
  const chanceOf = (rank: number) => Math.exp(logits[leaderAt(rank)] as number) / total;

  const mask = new Uint32Array(kernels.buffers.mask.bytes / 4).fill(~0);
  mask[leaderAt(0) >> 5] = ~(1 << (leaderAt(0) % 32));
  const drawsThree = ({ tokens }: Picks) => [...new Set(ranksOf(tokens))].sort().join() === "0,1,2";
  const problems: [Partial<Sampling>, Partial<SamplerRequest>, steps: number, (picks: Picks) => boolean][] = [
    [{ topK: 3 }, {}, DRAWS, drawsThree],
    [{ topP: chanceOf(0) + chanceOf(1) + chanceOf(2) / 2 }, {}, DRAWS, drawsThree],
    // The second token is 24 nats behind.
    [{ temperature: 1 / 400 }, {}, 4, ({ tokens }) => ranksOf(tokens).join() === "0,0,0,0"],
    // Rank 0 is masked, 1 is in the prompt and 4 has a bias. A token that is picked then falls behind.
    [
      { temperature: 0, repetitionPenalty: 2, presencePenalty: 1, logitBias: new Map([[leaderAt(4), 0.5]]) },
      { prompt: [leaderAt(1)], constraint: { allowed: () => mask, accept() {} }, topLogprobs: 3 },
      3,
      ({ tokens, logprobs = [] }) =>
        ranksOf(tokens).join() === "4,2,3" &&
        logprobs.every(({ logprob, top }, step) =>
          [{ token: tokens[step], logprob }, ...top].every((entry, index) => {
            const rank = index > 0 ? index - 1 : leaders.indexOf(entry.token as number);
            return entry.token === leaders[rank] && Math.abs(entry.logprob - Math.log(chanceOf(rank))) < 0.01;
          }),
        ),
    ],
  ];

  const { device, bufferOf } = executor;
  await sampler.compile(SAMPLER_STAGES);
  // Each problem is submitted before the next overwrites the sampler's buffers.
  const verdicts = problems.map(async ([sampling, request, count, isRight]) => {
    const picker = sampler.pickerFor({ prompt: [], ...request, sampling: { ...PLAIN, ...sampling } });
    const step = { position: 0, tokens: 1 };
    picker.start(0, []);
    picker.prepareMask();
    picker.writeMask(0);
    executor.writeRows([step]);
    const picked = await readOnce(device, bufferOf(kernels.buffers.picked), (encoder) =>
      recordPass(encoder, sampler.dispatchesFor([picker]), Array(count).fill(step)),
    );
    return isRight(picker.read(picked, 0, count));
  });
  if ((await Promise.all(verdicts)).includes(false)) throw miscomputed("the sampler");
}
