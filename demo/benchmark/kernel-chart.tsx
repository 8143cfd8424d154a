/** The time of each kernel in one run of a program, as bars. It is a table, so a screen reader gets it too. */

import type { EngineProfile } from "shaderlm";
import { count, formatDuration, formatNumber } from "../wording.ts";

export function KernelChart({ title, program }: { title: string; program: EngineProfile["decode"] }) {
  const kernels = program.kernels.toSorted((a, b) => b.ms - a.ms);
  const longestMs = kernels[0]?.ms || 1;
  return (
    <section>
      <div>
        <h3>{title}</h3>
        <p class="note">
          {formatDuration(program.ms)} for {count(program.tokens, "token")}, in{" "}
          {formatNumber(program.dispatches)} dispatches
        </p>
      </div>
      <table class="kernels" aria-label={title}>
        <tbody>
          {kernels.map(({ name, dispatches, ms }, rank) => (
            <tr key={rank}>
              <th scope="row">
                {name} <span class="note">×{dispatches}</span>
                <span class="bar" style={{ width: `${(100 * ms) / longestMs}%` }} />
              </th>
              <td>{formatDuration(ms)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
