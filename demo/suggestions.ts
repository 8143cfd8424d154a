/** The models that the page offers. The first is chosen at the start. */

export const SUGGESTIONS = [
  {
    id: "HuggingFaceTB/SmolLM2-135M-Instruct",
    title: "SmolLM2 135M",
    remark: "Tiny, and the quickest to try",
    downloadBytes: 0.27e9,
  },
  {
    id: "Qwen/Qwen3-0.6B",
    title: "Qwen3 0.6B",
    remark: "Small, and speaks many languages",
    downloadBytes: 1.2e9,
  },
  {
    id: "ibm-granite/granite-3.1-1b-a400m-instruct",
    title: "Granite 3.1 1B",
    remark: "A mixture of 32 experts",
    downloadBytes: 2.7e9,
  },
  {
    id: "Qwen/Qwen3-1.7B",
    title: "Qwen3 1.7B",
    remark: "The largest of the four",
    downloadBytes: 3.4e9,
  },
];
