/** How far one set of logits is from another. A NaN anywhere gives NaN, which fails every bound. */

/** The length of the difference, as a fraction of the length of `expected`. */
export function relativeError(actual: Float32Array, expected: Float32Array): number {
  const difference = expected.reduce((sum, value, token) => sum + (actual[token] - value) ** 2, 0);
  return Math.sqrt(difference / expected.reduce((sum, value) => sum + value ** 2, 0));
}

/** KL(reference ‖ actual) in nats, from the logits of each. */
export function divergence(reference: Float32Array, actual: Float32Array): number {
  return divergenceOfLogs(logSoftmax(reference), logSoftmax(actual));
}

/**
 * The same when only the reference's likeliest tokens are known, with all the others as one outcome.
 * Merging outcomes can only hide differences, so this is a lower bound.
 */
export function coarseDivergence(
  reference: { tokens: Int32Array; logProbabilities: Float32Array },
  actual: Float32Array,
): number {
  const withRest = (logs: Float64Array) => {
    const rest = logs.reduce((left, log) => left - Math.exp(log), 1);
    return Float64Array.of(...logs, Math.log(Math.max(rest, 1e-9)));
  };
  const ours = logSoftmax(actual);
  return divergenceOfLogs(
    withRest(Float64Array.from(reference.logProbabilities)),
    withRest(Float64Array.from(reference.tokens, (token) => ours[token])),
  );
}

export function mean(values: number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

function divergenceOfLogs(reference: Float64Array, actual: Float64Array): number {
  return reference.reduce((sum, log, token) => sum + Math.exp(log) * (log - actual[token]), 0);
}

function logSoftmax(logits: Float32Array): Float64Array {
  const largest = logits.reduce((a, b) => Math.max(a, b));
  const logTotal = largest + Math.log(logits.reduce((sum, logit) => sum + Math.exp(logit - largest), 0));
  return Float64Array.from(logits, (logit) => logit - logTotal);
}
