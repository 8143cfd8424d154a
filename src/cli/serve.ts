/** `shaderlm serve`: OpenAI's routes on loopback, until a signal ends it. */
import type { AddressInfo } from "node:net";
import { parseArgs } from "node:util";
import type { Capability } from "../runtime/info.ts";
import { MODEL_FLAGS, MODEL_USAGE, usageError, wholeNumber } from "./arguments.ts";
import { fetchAmong, type ServedModel } from "./router.ts";
import { disposeOf, loadModels, planModels, SCOPED_FLAGS } from "./serve-models.ts";
import { listenOnLoopback } from "./server.ts";
import { printable } from "./terminal.ts";

const DEFAULT_PORT = 8000;
const MAX_BODY_BYTES = 8 * 2 ** 20;
/** The routes that take more, if one of the models has that capability. */
const LARGE_BODIES: { capability: Capability; route: RegExp; bytes: number }[] = [
  // The largest image file in base64, or a conversation with a dozen photos from a phone.
  { capability: "images", route: /^[^?#]*\/(chat\/completions|responses)\/?(\?|$)/, bytes: 96 * 2 ** 20 },
  // Two hours of 16-bit mono at 16 kHz.
  { capability: "transcribe", route: /^[^?#]*\/audio\/trans(crip|la)tions\/?(\?|$)/, bytes: 256 * 2 ** 20 },
];
/** A client could otherwise reach, through this server, hosts that it cannot reach itself. */
const ADDRESS_REFUSAL =
  "This server fetches none unless it is started with --fetch-images. Send a data: URL.";

const USAGE = `Usage: shaderlm serve <model>... [options]

Answers OpenAI's API at http://127.0.0.1:PORT/v1, to this machine alone.

  --port N               ${DEFAULT_PORT} by default; 0 takes a free one
  --allow-origin URL     lets pages or an extension from there call it; may be repeated
  --max-concurrency N    requests that decode together; 8 by default
  --fetch-images         fetch the images that requests name by address
${MODEL_USAGE}

With several models, a request goes to the one that it names, or else to the first that can answer it.
NAME=<model> gives a model a short name, and an option can be given to one model, as in --adapter NAME=./lora.
--adapter, --chat-template and --revision need such a name.
Without one, --context-length and --quantization are for the language models alone.`;

export async function runServe(args: string[]): Promise<void> {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      ...MODEL_FLAGS,
      ...SCOPED_FLAGS,
      port: { type: "string" },
      "max-concurrency": { type: "string" },
      "allow-origin": { type: "string", multiple: true },
      "fetch-images": { type: "boolean" },
    },
  });
  if (values.help) return console.log(USAGE);
  const images = values["fetch-images"] ? {} : { addressRefusal: ADDRESS_REFUSAL };
  const plans = planModels(positionals, values);
  const port = wholeNumber("port", values.port, 0, 65535) ?? DEFAULT_PORT;
  const allowedOrigins = (values["allow-origin"] ?? []).map(originOf);

  // Listen first, so that a port in use is reported before a long download. Early requests wait for the load.
  let loading: Promise<ServedModel[]> | undefined;
  const loaded = () => (loading ??= loadModels(plans, images));
  let largeBodies = LARGE_BODIES;
  const server = await listenOnLoopback(async (url, init) => fetchAmong(await loaded(), url, init), {
    port,
    allowedOrigins,
    maxBodyBytesAt: (url) => largeBodies.find(({ route }) => route.test(url))?.bytes ?? MAX_BODY_BYTES,
  }).catch((error: NodeJS.ErrnoException) => {
    throw error.code === "EADDRINUSE"
      ? new Error(`Port ${port} is in use. Choose another with --port.`)
      : error;
  });
  try {
    // Until the last model has loaded, a signal ends the process at once. The cache keeps what has arrived.
    const models = await loaded();
    const capabilities = models.flatMap((model) => model.capabilities);
    largeBodies = LARGE_BODIES.filter(({ capability }) => capabilities.includes(capability));
    const stopped = new Promise((resolve) => process.once("SIGINT", resolve).once("SIGTERM", resolve));
    const address = `Serving at http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
    console.log([address, ...(models.length > 1 ? models.map(describe) : [])].join("\n"));
    await stopped;
    await disposeOf(models);
  } finally {
    server.close().closeAllConnections();
  }
}

function describe({ name, capabilities, engine }: ServedModel): string {
  const { weightFormat, contextLength } = engine.info;
  return `  ${printable(name)}: ${capabilities.join(", ")} (${weightFormat}, ${contextLength} tokens)`;
}

function originOf(url: string): string {
  if (/^https?:\/\//i.test(url) && URL.canParse(url)) return new URL(url).origin;
  // `URL` would give "null", which is also the origin of every sandboxed page.
  const [extension] = /^(chrome|moz)-extension:\/\/[\w-]+(?=\/|$)/i.exec(url) ?? [];
  if (extension) return extension.toLowerCase();
  throw usageError(
    `--allow-origin takes a URL such as http://localhost:5173 or chrome-extension://ID, not "${url}".`,
  );
}
