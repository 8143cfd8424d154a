/** Stamps the built page with its version, and builds the service worker with the list of its files. */

import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { build, type Plugin, type Rolldown } from "vite";
import { digestOf, MANIFEST, PAGE, type Release, SERVICE_WORKER, VERSION_META } from "./release.ts";

export function offline(): Plugin {
  return {
    name: "offline",
    apply: "build",
    generateBundle: {
      // Vite's own plugins write index.html, and still change chunks, in this hook.
      order: "post",
      async handler(_, { [PAGE]: page, ...bundle }) {
        if (page?.type !== "asset") return this.error(`The build has no ${PAGE}.`);
        const digests = await digestsOfManifest(this.environment.config.publicDir);
        for (const [path, file] of Object.entries(bundle).sort(([a], [b]) => (a < b ? -1 : 1))) {
          digests[path] = await digestOf(Buffer.from(file.type === "chunk" ? file.code : file.source));
        }
        const version = await digestOf(Buffer.from(page.source + JSON.stringify(digests)));
        const stamp = `<meta name="${VERSION_META}" content="${version}">`;
        page.source = `${page.source}`.replace("</head>", `  ${stamp}\n  </head>`);
        const source = await buildServiceWorker({ version, digests });
        this.emitFile({ type: "asset", fileName: SERVICE_WORKER, source });
      },
    },
  };
}

/** The manifest and its icons. Anything else in the public folder is left alone: it may be a model. */
async function digestsOfManifest(publicFolder: string): Promise<Release["digests"]> {
  const read = (path: string) => readFile(join(publicFolder, path));
  const { icons }: { icons: { src: string }[] } = JSON.parse(`${await read(MANIFEST)}`);
  const digests: Release["digests"] = {};
  for (const path of [MANIFEST, ...icons.map(({ src }) => src)])
    digests[path] = await digestOf(await read(path));
  return digests;
}

async function buildServiceWorker(release: Release): Promise<string> {
  const input = join(import.meta.dirname, "worker/service-worker.ts");
  const { output } = (await build({
    configFile: false,
    logLevel: "warn",
    define: { RELEASE: JSON.stringify(release) },
    build: { target: "es2023", write: false, rolldownOptions: { input, output: { format: "iife" } } },
  })) as Rolldown.RolldownOutput;
  return output[0].code;
}
