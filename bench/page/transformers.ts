/** Transformers.js on ONNX Runtime's WebGPU backend. It takes and gives ids, so it pays for no text. */
import { tokenText } from "../vocabulary.ts";
import { type Contender, importEngine, type ModelSettings } from "./contender.ts";

interface Tensor {
  data: BigInt64Array;
}

interface TransformersModule {
  env: { version: string; backends: { onnx: { wasm: { wasmPaths: object } } } };
  Tensor: new (type: "int64", data: BigInt64Array, shape: number[]) => Tensor;
  AutoModelForCausalLM: {
    from_pretrained(path: string, options: object): Promise<{ generate(request: object): Promise<Tensor> }>;
  };
  pipeline(
    task: "feature-extraction",
    path: string,
    options: object,
  ): Promise<(texts: string[], options: object) => Promise<{ tolist(): number[][] }>>;
}

const RUNTIME = "/peers/onnxruntime-web/dist/ort-wasm-simd-threaded.asyncify";
const WEIGHTS = "model_q4f16.onnx.data";

/** Set up to fetch everything from the benchmark's own server. */
export async function importTransformers(): Promise<TransformersModule> {
  const library = await importEngine<TransformersModule>(
    "/peers/@huggingface/transformers/dist/transformers.min.js",
  );
  Object.assign(library.env, {
    allowLocalModels: true,
    allowRemoteModels: false,
    useBrowserCache: false,
    useWasmCache: false,
  });
  library.env.backends.onnx.wasm.wasmPaths = { mjs: `${RUNTIME}.mjs`, wasm: `${RUNTIME}.wasm` };
  return library;
}

export async function loadTransformers({ source, engineOptions }: ModelSettings): Promise<Contender> {
  const { env, Tensor, AutoModelForCausalLM } = await importTransformers();
  // With this device and type, a run throws unless it has WebGPU with f16.
  const model = await AutoModelForCausalLM.from_pretrained(new URL(source).pathname.slice(0, -1), {
    device: "webgpu",
    dtype: "q4f16",
    session_options: { externalData: [{ path: WEIGHTS, data: `onnx/${WEIGHTS}` }] },
    ...engineOptions,
  });
  const row = (values: number[]) =>
    new Tensor("int64", BigInt64Array.from(values, BigInt), [1, values.length]);

  return {
    info: { version: env.version },
    async generate({ prompt, newTokens }) {
      const { data } = await model.generate({
        input_ids: row(prompt),
        attention_mask: row(prompt.map(() => 1)),
        max_new_tokens: newTokens,
        do_sample: false,
      });
      const reply = Array.from(data.subarray(prompt.length), Number);
      // Transformers.js keeps no KV cache between calls.
      return {
        promptTokens: data.length - reply.length,
        cachedTokens: 0,
        newTokens: reply.length,
        text: reply.map(tokenText).join(""),
      };
    },
  };
}
