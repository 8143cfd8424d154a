/** The largest counts that a config may give, each far above any published model's. */
export const LIMITS = {
  layers: 1024,
  heads: 1024,
  headSize: 4096,
  experts: 2 ** 16,
  taps: 64,
  width: 2 ** 20,
  vocabulary: 2 ** 22,
  positions: 2 ** 31,
} as const;
