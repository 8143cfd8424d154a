/** The image encoders, by config.json's `model_type`. src/tasks/chat/task.ts repeats these names, to know them without this code. */

import type { Vision, VisionFiles } from "./blocks/vision.ts";

const idefics3 = async () => (await import("./idefics3-vision.ts")).idefics3Vision;
const qwen = async () => (await import("./qwen3-vision.ts")).qwen3Vision;

export const VISION_FAMILIES = new Map<string, () => Promise<(files: VisionFiles) => Vision>>([
  ["gemma3", async () => (await import("./gemma3-vision.ts")).gemma3Vision],
  ["gemma4", async () => (await import("./gemma4-vision.ts")).gemma4Vision],
  ["idefics3", idefics3],
  ["qwen3_5", qwen],
  ["qwen3_5_moe", qwen],
  ["qwen3_vl", qwen],
  ["qwen3_vl_moe", qwen],
  ["smolvlm", idefics3],
]);

export async function readVision(files: VisionFiles): Promise<Vision> {
  const load = files.config.choice("model_type", Object.fromEntries(VISION_FAMILIES));
  return (await load())(files);
}
