/** Loads a model once for all who ask for it with the same options, and frees it after the last of them. */
import {
  type Backend,
  type LoadEvent,
  type LoadRequest,
  type OpenBackend,
  untilAborted,
} from "../protocol/backend.ts";
import type { LoadSettings } from "../protocol/load-types.ts";
import { parseLocation } from "../sources/location.ts";

/** An option that is given its default asks for the same engine as one that is left out. */
const DEFAULTS: LoadSettings = {
  quantization: "auto",
  kvQuantization: "none",
  cache: true,
  kernels: "auto",
  maxConcurrency: 8,
  speculation: true,
  vision: false,
};

interface User {
  onEvent?: (event: LoadEvent) => void;
}

interface SharedModel {
  readonly users: Set<User>;
  /** What a user who comes later is told: the latest progress of each part, and the latest warning of each code. */
  readonly news: Map<string, LoadEvent>;
  readonly load: AbortController;
  readonly loading: Promise<Backend>;
}

export function shareBackends(open: OpenBackend): OpenBackend {
  const models = new Map<unknown, SharedModel>();

  function startLoad(request: LoadRequest): SharedModel {
    const [users, news, load] = [new Set<User>(), new Map<string, LoadEvent>(), new AbortController()];
    function onEvent(event: LoadEvent): void {
      const topic = "phase" in event ? (event.part ?? "model") : event.code;
      // These two warnings are true only for a while.
      if (topic !== "retrying" && topic !== "rate-limited") news.set(topic, event);
      for (const user of users) user.onEvent?.(event);
    }
    return { users, news, load, loading: open(request, { signal: load.signal, onEvent }) };
  }

  return async (request, { signal, onEvent }) => {
    const key = keyOf(request);
    const model = models.get(key) ?? startLoad(request);
    models.set(key, model);
    const user = { onEvent };
    model.users.add(user);
    for (const event of model.news.values()) onEvent?.(event);

    function leave(): boolean {
      const wasLast = model.users.delete(user) && model.users.size === 0;
      if (wasLast) models.delete(key);
      return wasLast;
    }

    try {
      const backend = await untilAborted(model.loading, signal);
      return {
        get info() {
          return backend.info;
        },
        call: backend.call,
        dispose: async () => (leave() ? backend.dispose() : undefined),
      };
    } catch (error) {
      if (leave()) {
        model.load.abort(error);
        // A load that is aborted too late still finishes.
        model.loading.then((backend) => backend.dispose()).catch(() => {});
      }
      throw error;
    }
  };
}

/** Picked files and a user's own architecture cannot be compared, so such a request is its own key. */
function keyOf(request: LoadRequest): unknown {
  const { location, adapterLocation = "", trace, revision, hubUrl, ...settings } = request;
  if (trace || typeof location !== "string" || typeof adapterLocation !== "string") return request;
  const chosen = Object.entries(settings).filter(
    ([name, value]) => value !== undefined && value !== DEFAULTS[name as keyof LoadSettings],
  );
  const places = [placeOf(location, { revision, hubUrl }), placeOf(adapterLocation, { hubUrl })];
  return JSON.stringify([places, chosen.sort()]);
}

/** A Hub id and a link to its page are one place. */
function placeOf(location: string, options: Pick<LoadSettings, "revision" | "hubUrl">): unknown {
  try {
    return parseLocation(location, options);
  } catch {
    // A path in Node, or a mistake that the load reports.
    return [location, options];
  }
}
