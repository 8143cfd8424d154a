/** From a model's files to a backend in this thread: the weights load, and beside them the tokenizer. */
import type { ModelFiles } from "../checkpoint/types.ts";
import { ShaderLMError } from "../error.ts";
import type { Backend, CallContext, LoadEvent } from "../protocol/backend.ts";
import { openSession, type SessionOptions } from "../runtime/session.ts";
import { loadText } from "../text/load.ts";
import { backendOf } from "./backend.ts";
import { recommendSampling } from "./chat/recommended-sampling.ts";
import { readTask, type TaskOptions, withVision } from "./choose.ts";
import { describeModel } from "./describe.ts";
import { progressReporter } from "./progress.ts";

type LoadOptions = Omit<TaskOptions, "onEvent"> &
  Omit<SessionOptions, "onProgress"> &
  CallContext<LoadEvent> & {
    vision?: boolean;
    /** Ends the whole load, the source's downloads included. */
    abort(reason: unknown): void;
  };

export async function loadModel(modelFiles: ModelFiles, options: LoadOptions): Promise<Backend> {
  const { signal, onEvent, abort } = options;
  const { download } = modelFiles.source;
  const chosen = await readTask(modelFiles, options);
  const { files } = chosen;
  // The image encoder is planned now only to reserve its memory, or to refuse a model that has none. Otherwise its
  // files are first read by its own download, which can report an outage.
  const plansVision = options.vision && (options.maxMemoryBytes || !chosen.planVision);
  const task = plansVision ? (await withVision(chosen, modelFiles, options)).task : chosen;
  // Building a tokenizer blocks this thread, so it comes now, while the driver opens the device.
  const text = loadText(files);
  const handlers = text.then((modelText) =>
    task.createHandlers({
      text: modelText,
      inTurn: async (...turn) => (await opening).inTurn(...turn),
      inSharedTurn: async (...turn) => (await opening).inSharedTurn(...turn),
    }),
  );
  handlers.catch(() => {});

  const progress = progressReporter(download, (event) => !signal.aborted && onEvent?.(event));
  function onProgress(loadedBytes: number, totalBytes: number): void {
    // A tokenizer error is reported only once weights arrive, so that the model's more useful errors come first.
    if (loadedBytes === 0) handlers.then(() => download?.keepSmallFiles?.(), abort);
    progress.report(loadedBytes, totalBytes);
  }

  const opening = openSession(task, { ...options, onProgress });
  try {
    const session = await opening;
    const sampling =
      task.capabilities.includes("chat") &&
      (await recommendSampling(task.architecture, { ...(await text), files }));
    const info = () => ({ ...describeModel(task, session.programs()), ...sampling });
    const dispose = () => {
      session.dispose();
      // The image encoder may still be downloading.
      abort(new ShaderLMError("disposed", "The engine was disposed."));
    };
    const backend = backendOf({ info, dispose, description: task.description }, await text, await handlers);
    await download?.finish?.();
    progress.stop();
    if (options.vision) await backend.call("loadVision", null, { signal });
    return backend;
  } catch (error) {
    (await opening).dispose();
    throw error;
  } finally {
    progress.stop();
  }
}
