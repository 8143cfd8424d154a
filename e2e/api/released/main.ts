/** A program written against shaderlm 0.1.0, never to be edited. The files in types/ are checked but not run. */
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createEngine } from "shaderlm";
import { useArchitectures } from "./architectures.ts";
import { TEMPLATE, useChat } from "./chat.ts";
import { useCommand } from "./command.ts";
import { useCompletions } from "./completions.ts";
import { useEmbeddings } from "./embeddings.ts";
import { useDisposal, useEngine } from "./engine.ts";
import { useGraph } from "./graph.ts";
import { chatFolder, PORTABLE, scratch } from "./inputs.ts";
import { loadThroughCache, useLoading } from "./loading.ts";
import { useRoutes } from "./routes.ts";

process.env.SHADERLM_CACHE = scratch("cache");

const folder = scratch("model");
cpSync(chatFolder, folder, { recursive: true });
writeFileSync(join(folder, "chat_template.jinja"), TEMPLATE);
const engine = await createEngine(folder, PORTABLE);
const embedder = await loadThroughCache();

await useLoading();
await useEngine(engine);
await useCompletions(engine);
await useChat(engine);
await useEmbeddings(embedder);
await useRoutes(engine, embedder);
await useArchitectures(engine, embedder);
await useGraph();
await useCommand(engine);
await useDisposal(engine);
await embedder.dispose();
