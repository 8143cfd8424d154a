import type { Launch, Step } from "../../kernels/launch.ts";

/** A program as text, a launch a line: its kernel, its grid for `step`, and the pool buffers it binds. */
export function printLaunches(launches: readonly Launch[], step: Step): string {
  const line = ({ name, grid, bindings }: Launch) => {
    const pooled = Object.entries(bindings).flatMap(([binding, resource]) =>
      resource?.kind === "activation" ? `${binding}=${resource.name}` : [],
    );
    return [name, `[${grid(step).join(", ")}]`, ...pooled].join(" ");
  };
  return launches.map(line).join("\n");
}
