/** `shaderlm serve`: OpenAI's routes on loopback, until a signal ends it. */
import type { AddressInfo } from "node:net";
import { parseArgs } from "node:util";
import type { Engine } from "../engine/types.ts";
import type { Capability } from "../runtime/info.ts";
import { MODEL_FLAGS, MODEL_USAGE, modelLoader, usageError, wholeNumber } from "./arguments.ts";
import { listenOnLoopback } from "./server.ts";

const DEFAULT_PORT = 8000;
const MAX_BODY_BYTES = 8 * 2 ** 20;
/** The routes that take more, if the model has that capability. */
const LARGE_BODIES: { capability: Capability; route: RegExp; bytes: number }[] = [
  // The largest image file in base64, or a conversation with a dozen photos from a phone.
  { capability: "images", route: /^[^?#]*\/chat\/completions\/?(\?|$)/, bytes: 96 * 2 ** 20 },
  // Two hours of 16-bit mono at 16 kHz.
  { capability: "transcribe", route: /^[^?#]*\/audio\/trans(crip|la)tions\/?(\?|$)/, bytes: 256 * 2 ** 20 },
];
/** A client could otherwise reach, through this server, hosts that it cannot reach itself. */
const ADDRESS_REFUSAL =
  "This server fetches none unless it is started with --fetch-images. Send a data: URL.";

const USAGE = `Usage: shaderlm serve <model> [options]

Answers OpenAI's API at http://127.0.0.1:PORT/v1, to this machine alone.

  --port N               ${DEFAULT_PORT} by default; 0 takes a free one
  --allow-origin URL     lets pages from there call it; may be repeated
  --max-concurrency N    requests that decode together; 8 by default
  --fetch-images         fetch the images that requests name by address
${MODEL_USAGE}`;

export async function runServe(args: string[]): Promise<void> {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      ...MODEL_FLAGS,
      port: { type: "string" },
      "max-concurrency": { type: "string" },
      "allow-origin": { type: "string", multiple: true },
      "fetch-images": { type: "boolean" },
    },
  });
  if (values.help) return console.log(USAGE);
  const images = values["fetch-images"] ? {} : { addressRefusal: ADDRESS_REFUSAL };
  const load = modelLoader(positionals, values, { images });
  const port = wholeNumber("port", values.port, 0, 65535) ?? DEFAULT_PORT;
  const allowedOrigins = (values["allow-origin"] ?? []).map(originOf);

  // Listen first, so that a port in use is reported before a long download. Early requests wait for the load.
  let loading: Promise<Engine> | undefined;
  const loaded = () => (loading ??= load());
  let largeBodies = LARGE_BODIES;
  const server = await listenOnLoopback(async (url, init) => (await loaded()).fetch(url, init), {
    port,
    allowedOrigins,
    maxBodyBytesAt: (url) => largeBodies.find(({ route }) => route.test(url))?.bytes ?? MAX_BODY_BYTES,
  }).catch((error: NodeJS.ErrnoException) => {
    throw error.code === "EADDRINUSE"
      ? new Error(`Port ${port} is in use. Choose another with --port.`)
      : error;
  });
  try {
    const engine = await loaded();
    largeBodies = LARGE_BODIES.filter(({ capability }) => engine.info.capabilities.includes(capability));
    const stopped = new Promise((resolve) => process.once("SIGINT", resolve).once("SIGTERM", resolve));
    console.log(`Serving at http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`);
    await stopped;
    await engine.dispose();
  } finally {
    server.close().closeAllConnections();
  }
}

function originOf(url: string): string {
  if (/^https?:\/\//i.test(url) && URL.canParse(url)) return new URL(url).origin;
  throw usageError(`--allow-origin takes a URL such as http://localhost:5173, not "${url}".`);
}
