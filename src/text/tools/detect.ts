/** Which syntax for tool calls a chat template uses. It stands alone, so that a plain chat fetches no other tool code. */

/** What each syntax's templates contain. The first that matches is the model's. */
const SIGNS = {
  harmony: /<\|channel\|>commentary/,
  gemma4: /<\|tool_call>/,
  xml: /<parameter=/,
  hermes: /<tool_call>.{0,200}?["']name\\?["']:/s,
  lfm2: /<\|tool_call_start\|>|List of tools: /,
  ministral: /\[ARGS\]/,
  mistral: /\[TOOL_CALLS\]/,
  phi4: /<\|\/tool\|>/,
  granite3: /<\|tool_call\|>/,
  llama3: /<\|start_header_id\|>ipython/,
};

export type SyntaxName = keyof typeof SIGNS;

export function findSyntaxName(templateSource: string): SyntaxName | undefined {
  return (Object.keys(SIGNS) as SyntaxName[]).find((name) => SIGNS[name].test(templateSource));
}
