/** Runs as source in Node and in pages, which must all give the same result. It leaves `engine` as a global. */
export async function useEngine({ createEngine, ShaderLMError }, options = {}) {
  let progress = 0;
  const engine = await createEngine("./model", {
    ...options,
    quantization: "none",
    kernels: "portable",
    onProgress: (step) => {
      progress = step.loadedBytes / step.totalBytes;
    },
  });
  globalThis.engine = engine;
  const { create } = engine.completions;
  const body = { prompt: [72], max_tokens: 12, temperature: 0, ignore_eos: true };
  const whole = (await create(body)).choices[0].text;

  const controller = new AbortController();
  const reason = new Error("enough");
  let abortedWithReason = false;
  try {
    for await (const _ of await create({ ...body, stream: true }, { signal: controller.signal })) {
      controller.abort(reason);
    }
  } catch (error) {
    abortedWithReason = error === reason;
  }

  let streamed = "";
  for await (const chunk of await create({ ...body, stream: true })) streamed += chunk.choices[0].text;
  const logits = await engine.logits([1]);
  const overflow = await engine.logits(Array(513).fill(1)).catch((error) => error);
  // This needs files that are imported on demand.
  const schema = { enum: ["yes", "no"] };
  const response = await engine.fetch("/v1/chat/completions", {
    method: "POST",
    body: JSON.stringify({
      messages: [{ role: "user", content: "Hi" }],
      temperature: 0,
      response_format: { type: "json_schema", json_schema: { name: "answer", schema } },
    }),
  });
  return {
    whole,
    streamed,
    abortedWithReason,
    progress,
    logitCount: logits instanceof Float32Array && logits.length,
    errorCode: overflow instanceof ShaderLMError && overflow.code,
    answer: JSON.parse((await response.json()).choices[0].message.content),
  };
}
