/**
 * A page driven over the bare DevTools protocol. Playwright's own pages report every chunk of every
 * download to it, which slows a model's load by half.
 */
import type { Browser } from "playwright-core";

export interface Tab {
  /** Calls a function of `window.bench`. Its arguments and its result travel as JSON. */
  call<Name extends keyof Bench>(
    name: Name,
    ...args: Parameters<Bench[Name]>
  ): Promise<Awaited<ReturnType<Bench[Name]>>>;
}

type Bench = Window["bench"];

interface RemoteValue {
  value?: unknown;
  description?: string;
}

interface Message {
  id?: number;
  error?: { message: string };
  result?: { result?: RemoteValue; exceptionDetails?: { exception: RemoteValue } };
  method?: string;
  params?: { type?: string; args?: RemoteValue[]; entry?: { level: string; text: string } };
}

/** `onProblem` gets the warnings and errors of the page and its workers. */
export async function openTab(
  browser: Browser,
  url: string,
  onProblem: (line: string) => void,
): Promise<Tab> {
  // Playwright leaves alone a page that is outside the contexts that it made.
  const root = await browser.newBrowserCDPSession();
  const { targetId } = await root.send("Target.createTarget", { url: "about:blank" });
  const { sessionId } = await root.send("Target.attachToTarget", { targetId, flatten: false });

  const waiting = new Map<number | string | undefined, (message: Message) => void>();
  const crashed = new Promise<never>((_, reject) =>
    waiting.set("Inspector.targetCrashed", () => reject(new Error("The page crashed."))),
  );
  const next = (key: number | string) =>
    Promise.race([crashed, new Promise<Message>((resolve) => waiting.set(key, resolve))]);
  root.on("Target.receivedMessageFromTarget", (event) => {
    const message: Message = JSON.parse(event.message);
    waiting.get(message.id ?? message.method)?.(message);
    const { entry, type, args } = message.params ?? {};
    if (!["warning", "error"].includes(entry?.level ?? type ?? "")) return;
    onProblem(entry?.text ?? args?.map((arg) => arg.value ?? arg.description).join(" ") ?? "");
  });

  let lastId = 0;
  async function send(method: string, params: object = {}) {
    const id = ++lastId;
    const message = JSON.stringify({ id, method, params });
    const [{ result, error }] = await Promise.all([
      next(id),
      root.send("Target.sendMessageToTarget", { sessionId, message }),
    ]);
    const failure = error?.message ?? result?.exceptionDetails?.exception.description;
    if (failure) throw new Error(failure);
    return result?.result?.value;
  }

  for (const domain of ["Inspector", "Log", "Page", "Runtime"]) await send(`${domain}.enable`);
  await Promise.all([next("Page.loadEventFired"), send("Page.navigate", { url })]);
  return {
    call(name, ...args) {
      const expression = `bench.${name}(...${JSON.stringify(args)})`;
      return send("Runtime.evaluate", {
        expression,
        awaitPromise: true,
        returnByValue: true,
      }) as Promise<never>;
    },
  };
}
