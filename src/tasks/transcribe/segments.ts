/** Cuts a window's tokens into segments at their timestamps. Times are in frames from the window's start. */

/** A timestamp counts the encoder's positions. */
const FRAMES_PER_TIMESTAMP = 2;

export interface Span {
  readonly start: number;
  readonly end: number;
  readonly tokens: number[];
}

/** `advance` is where the next window starts: a segment that this one cut off is heard again there. */
export function splitSegments(
  tokens: number[],
  { firstTimestamp, frames }: { firstTimestamp: number; frames: number },
): { spans: Span[]; advance: number } {
  const isTimestamp = (index: number) => (tokens[index] ?? 0) >= firstTimestamp;
  const timeOf = (token = firstTimestamp) => FRAMES_PER_TIMESTAMP * (token - firstTimestamp);
  const cuts = [...tokens.keys()].filter((index) => isTimestamp(index - 1) && isTimestamp(index));
  if (cuts.length === 0) {
    const end = timeOf(tokens.findLast((token) => token >= firstTimestamp)) || frames;
    return { spans: [{ start: 0, end, tokens }], advance: frames };
  }
  // An end with no start after it says that the rest of the window holds no speech.
  const isComplete = isTimestamp(tokens.length - 1) && !isTimestamp(tokens.length - 2);
  if (isComplete) cuts.push(tokens.length);
  const spans = cuts.map((cut, index) => {
    const own = tokens.slice(cuts[index - 1] ?? 0, cut);
    return { start: timeOf(own[0]), end: timeOf(own.at(-1)), tokens: own };
  });
  return { spans, advance: (!isComplete && spans.at(-1)?.end) || frames };
}
