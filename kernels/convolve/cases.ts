import { type Builder, type Case, chunks } from "../testing/case.ts";

/** LFM2's: three slices of one projection, of which two gate the third. */
function gated(width, taps) {
  return ({ g, input, weight }: Builder) => {
    const joined = input(3 * width);
    const [before, after, x] = [0, 1, 2].map((part) => g.slice(joined, part * width, width));
    return g.multiply(
      after,
      g.convolve(g.multiply(before, x), weight([width * taps]), { bias: weight([width]) }),
    );
  };
}

export const cases: Case[] = [
  {
    name: "gated: chunks longer than a tile and shorter than the taps, then afresh",
    build: gated(264, 7),
    steps: [...chunks(2, 37, 1, 16, 3), ...chunks(5)],
    launches: /^convolve 264 x 7 \+input-gate \+output-gate$/,
  },
  {
    name: "with an activation, a token at a time",
    build: ({ g, input, weight }) => g.activate(g.convolve(input(24), weight([24 * 4])), "silu"),
    steps: chunks(1, 1, 1, 1, 1, 1),
    launches: /^convolve 24 x 4 \+activation$/,
  },
  ...[1, 2048].map((tokens) => ({
    name: `LFM2-1.2B, ${tokens === 1 ? "decode" : "prefill"}`,
    build: gated(2048, 3),
    steps: chunks(tokens),
    benchmarkOnly: true,
  })),
];
