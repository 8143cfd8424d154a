/** Says whether this browser has a usable GPU, and what to do if it has not. */

import { gpu } from "./gpu.ts";

const SWITCH_ON =
  "Switch on graphics acceleration in the browser's settings, and update the graphics driver. " +
  "On Linux, Chrome may also need Vulkan, in chrome://flags.";

const PROBLEMS = {
  insecure: ["WebGPU needs a secure page.", "Open this one over HTTPS, or from localhost."],
  "no-webgpu": [
    "This browser has no WebGPU.",
    "Use a current Chrome or Edge, Safari 26 or later, or a current Firefox on Windows or macOS.",
  ],
  "no-adapter": ["This browser has WebGPU, but found no GPU for it.", SWITCH_ON],
  software: ["WebGPU runs on the CPU here, which is very slow.", SWITCH_ON],
};

export function GpuNotice() {
  const status = gpu.value;
  if (status.kind === "hardware") {
    return (
      <p class="gpu-ready">
        <span class="dot good" />
        WebGPU is ready, on {status.name}
      </p>
    );
  }
  const [problem, remedy] = PROBLEMS[status.kind];
  return (
    <p class={status.adapter ? "callout" : "callout bad"}>
      <strong>{problem}</strong> {remedy}
    </p>
  );
}
