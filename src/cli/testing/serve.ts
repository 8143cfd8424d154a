import { onTestFinished, vi } from "vitest";
import { runServe } from "../serve.ts";

/** Runs `shaderlm serve` until the test ends. Returns a function that posts to a route. */
export async function serve(...args: string[]) {
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  const running = runServe(["--port", "0", "--kernels", "portable", ...args]);
  await Promise.race([running, vi.waitUntil(() => log.mock.lastCall, 600_000)]);
  const [printed] = log.mock.lastCall;
  const [base] = /http\S+/.exec(printed);
  log.mockRestore();
  const stop = process.listeners("SIGINT").at(-1);
  onTestFinished(() => {
    stop("SIGINT");
    return running;
  });
  const post = async (route: string, body: object) => {
    const response = await fetch(`${base}/${route}`, { method: "POST", body: JSON.stringify(body) });
    return { status: response.status, ...(await response.json()) };
  };
  return Object.assign(post, { base, printed });
}
