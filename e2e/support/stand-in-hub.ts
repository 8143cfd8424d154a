/**
 * Serves folders as the Hugging Face Hub serves repositories, with the habits that a client must cope
 * with: CORS, weights redirected to a second origin that refuses tokens, and 401 for what is unknown.
 */

import { createHash } from "node:crypto";
import { readdirSync, statSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { findFile, listen, pathOf, type Server, sendFile } from "./loopback.ts";

export interface HubOptions {
  /** The one token that is valid. */
  accessToken?: string;
  /** Repositories whose files need that token. */
  gated?: string[];
}

export interface StandInHub extends Server {
  /** Every request but preflights, to either origin, oldest first. */
  requests: { origin: "hub" | "cdn"; path: string; range?: string; authorization?: string }[];
}

const INFO_ROUTE = /^\/api\/models\/(?<id>[^/]+\/[^/]+)(\/revision\/(?<revision>[^/]+))?$/;
const FILE_ROUTE = /^\/(?<id>[^/]+\/[^/]+)\/resolve\/(?<revision>[^/]+)\/(?<path>.+)$/;
const EXPOSED_HEADERS =
  "Accept-Ranges, Content-Range, ETag, X-Error-Code, X-Error-Message, X-Linked-Size, X-Repo-Commit";

/** The commit that a repository's main branch is at. */
export function commitOf(id: string): string {
  return createHash("sha1").update(id).digest("hex");
}

/** `folders` maps Hub ids (owner/name) to paths. */
export async function startHub(
  folders: Record<string, string>,
  options: HubOptions = {},
): Promise<StandInHub> {
  const repositories = new Map(Object.entries(folders));
  const requests: StandInHub["requests"] = [];

  const serve = (
    origin: "hub" | "cdn",
    answer: (request: IncomingMessage, response: ServerResponse) => void,
  ) =>
    listen((request, response) => {
      const { range, authorization, origin: pageOrigin = "*" } = request.headers;
      response.setHeader("Access-Control-Allow-Origin", origin === "hub" ? pageOrigin : "*");
      response.setHeader("Access-Control-Expose-Headers", EXPOSED_HEADERS);
      response.setHeader("Vary", "Origin");
      if (request.method === "OPTIONS") {
        response.writeHead(204, { "Access-Control-Allow-Headers": "Authorization, Range" }).end();
        return;
      }
      requests.push({ origin, path: pathOf(request), range, authorization });
      answer(request, response);
    });

  const cdn = await serve("cdn", (request, response) => {
    const { id = "", path = "" } = FILE_ROUTE.exec(pathOf(request))?.groups ?? {};
    const folder = repositories.get(id);
    const file = folder && findFile(folder, path);
    // A signed URL allows no second kind of credential.
    if (request.headers.authorization) response.writeHead(400).end();
    else if (file) sendFile(request, response, file);
    else response.writeHead(403).end();
  });

  const hub = await serve("hub", (request, response) => {
    const route = INFO_ROUTE.exec(pathOf(request)) ?? FILE_ROUTE.exec(pathOf(request));
    const { id = "", revision = "main", path } = route?.groups ?? {};
    const { authorization } = request.headers;
    const folder = repositories.get(id);
    const commit = commitOf(id);

    if (!route) return refuse(response, 404, "Sorry, we can't find the page you are looking for.");
    if (authorization && authorization !== `Bearer ${options.accessToken}`) {
      return refuse(response, 401, "Invalid credentials in Authorization header");
    }
    if (!folder && !authorization) return refuse(response, 401, "Invalid username or password.");
    if (!folder) return refuse(response, 404, "Repository not found", "RepoNotFound");
    if (revision !== "main" && revision !== commit) {
      return refuse(response, 404, "Invalid rev id", "RevisionNotFound");
    }
    if (path === undefined) {
      const siblings = readdirSync(folder).map((rfilename) => ({ rfilename }));
      return sendJson(response, 200, { id, sha: commit, siblings });
    }
    if (options.gated?.includes(id) && !authorization) {
      return refuse(response, 401, `Access to model ${id} is restricted.`, "GatedRepo");
    }

    response.setHeader("X-Repo-Commit", commit);
    const file = findFile(folder, path);
    if (!file) return refuse(response, 404, "Entry not found", "EntryNotFound");
    const { size } = statSync(file);
    if (size < 10_000_000 && !file.endsWith(".safetensors")) return sendFile(request, response, file);
    const signedUrl = `${cdn.url}${pathOf(request)}?Signature=stand-in`;
    response.writeHead(302, { Location: signedUrl, "X-Linked-Size": size }).end();
  });

  return {
    url: hub.url,
    requests,
    async close() {
      await Promise.all([hub.close(), cdn.close()]);
    },
  };
}

function refuse(response: ServerResponse, status: number, message: string, code?: string): void {
  response.setHeader("X-Error-Message", message);
  if (code) response.setHeader("X-Error-Code", code);
  sendJson(response, status, { error: message });
}

function sendJson(response: ServerResponse, status: number, body: object): void {
  response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body));
}
