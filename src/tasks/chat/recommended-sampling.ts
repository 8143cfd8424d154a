/** The sampling that a family's makers publish, for copies of a model that have lost it, as most MLX conversions have. */
import type { ModelInfo, SamplingFields } from "../../runtime/info.ts";
import type { ChatTemplate } from "../../text/chat-template.ts";
import type { TextFiles } from "../../text/files.ts";
import { loadGenerationConfig } from "./generation-config.ts";

const sampling = (temperature: number, top_p: number, top_k: number) => ({ temperature, top_p, top_k });

/** By `model_type`, from the makers. `llama` and `qwen2` are absent, since makers who differ share each. */
const PUBLISHED: [family: RegExp, usual: SamplingFields, thinking?: SamplingFields][] = [
  [/^qwen3(_moe)?$/, sampling(0.7, 0.8, 20), sampling(0.6, 0.95, 20)],
  [/^qwen3_5/, sampling(0.7, 0.8, 20), sampling(1, 0.95, 20)],
  [/^gemma[34]/, sampling(1, 0.95, 64)],
  [/^gpt_oss$/, sampling(1, 1, 0)],
  [/^granitemoehybrid$/, sampling(0, 1, 0)],
  // LFM2.5's values: its config does not tell it from LFM2.
  [/^lfm2(_moe)?$/, { ...sampling(0.1, 0.1, 50), repetition_penalty: 1.05 }],
  [/^smollm3$/, sampling(0.6, 0.95, 0)],
];

export async function recommendSampling(
  architecture: string,
  { files, chatTemplate }: { files: TextFiles; chatTemplate: ChatTemplate | undefined },
): Promise<Pick<ModelInfo, "recommendedSampling">> {
  if (!chatTemplate) return {};
  const own = await files.readJson("generation_config.json");
  const { samples, temperature, topP, topK } = await loadGenerationConfig(files);
  // Only generation_config.json can choose to be greedy: config.json may hold transformers' default, which nobody chose.
  if (samples || own?.do_sample === false) return {};
  // Without `do_sample`, requests do not default to the file's values, so those are recommended.
  const hasValues = (own?.temperature ?? own?.top_p ?? own?.top_k ?? null) !== null;
  const [, usual, thinking] = hasValues
    ? [undefined, sampling(temperature, topP, topK)]
    : (PUBLISHED.find(([family]) => family.test(architecture)) ?? []);
  if (!usual) return {};

  const when = (enable_thinking?: boolean) =>
    thinking && thinks(chatTemplate, enable_thinking === undefined ? {} : { enable_thinking })
      ? thinking
      : usual;
  return { recommendedSampling: { default: when(), thinkingOn: when(true), thinkingOff: when(false) } };
}

/** Some of Qwen's models always think and some never do, whatever the switch says. */
function thinks(template: ChatTemplate, variables: { enable_thinking?: boolean }): boolean {
  try {
    const prompt = template.render([{ role: "user", content: "Hi" }], variables).trimEnd();
    if (prompt.endsWith("</think>")) return false;
    return prompt.endsWith("<think>") || template.source.includes("enable_thinking");
  } catch {
    return false;
  }
}
