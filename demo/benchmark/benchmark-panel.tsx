/** Runs the benchmark, shows its result, and offers the diagnostics report. Closing the panel stops a run. */

import { useSignal } from "@preact/signals";
import { useEffect, useMemo } from "preact/hooks";
import type { Engine } from "shaderlm";
import { explain, type Fault } from "../faults/fault.ts";
import { FaultCallout } from "../faults/fault-callout.tsx";
import { titleOf } from "../loading/choice.ts";
import { loaded } from "../loading/loaded.ts";
import { CopyButton } from "../ui/buttons.tsx";
import { formatDuration, formatNumber, nameOfGpu } from "../wording.ts";
import { diagnostics } from "./diagnostics.ts";
import { KernelChart } from "./kernel-chart.tsx";
import { type Measurement, measure, RUNS } from "./measure.ts";

const results = new WeakMap<Engine, Measurement>();

export function BenchmarkPanel() {
  const model = loaded.value;
  const finishedRuns = useSignal<number>();
  const fault = useSignal<Fault>();
  const closing = useMemo(() => new AbortController(), []);
  useEffect(() => () => closing.abort(), []);

  async function run(engine: Engine) {
    if (finishedRuns.value !== undefined) return;
    fault.value = undefined;
    const onRun = (runs: number) => {
      finishedRuns.value = runs;
    };
    try {
      results.set(engine, await measure(engine, { signal: closing.signal, onRun }));
    } catch (error) {
      fault.value = explain(error);
    }
    finishedRuns.value = undefined;
  }

  const result = model && results.get(model.engine);
  const isRunning = finishedRuns.value !== undefined;
  return (
    <>
      <section>
        <p>
          {model
            ? `How fast ${titleOf(model.choice)} runs on ${nameOfGpu(model.engine.info.adapter)}.`
            : "Load a model to measure it on your GPU."}
        </p>
        <div class="actions">
          {model && (
            <button type="button" class="primary" aria-disabled={isRunning} onClick={() => run(model.engine)}>
              {isRunning ? "Running…" : "Run benchmark"}
            </button>
          )}
          <CopyButton isWide label="Copy diagnostics" text={diagnostics(result)} />
        </div>
        {isRunning && <progress aria-label="Benchmark" max={RUNS + 1} value={finishedRuns.value} />}
        {fault.value && (
          <div role="alert">
            <FaultCallout fault={fault.value} />
          </div>
        )}
      </section>
      <div aria-live="polite">{result && <Speeds {...result} />}</div>
      {result && <KernelChart title="Decode: time per kernel" program={result.profile.decode} />}
      {result && <KernelChart title="Prefill: time per kernel" program={result.profile.prefill} />}
    </>
  );
}

function Speeds(result: Measurement) {
  const figures = {
    "Decode, tokens/s": formatNumber(result.decodeTokensPerSecond),
    "Prefill, tokens/s": formatNumber(result.prefillTokensPerSecond),
    "First token": formatDuration(result.firstTokenMs),
  };
  return (
    <section>
      <dl class="speeds">
        {Object.entries(figures).map(([name, value]) => (
          <div key={name}>
            <dt class="note">{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
      <p class="note">
        The median of {RUNS - 1} runs, each a prompt of {result.promptTokens} tokens and a reply of{" "}
        {result.replyTokens}.
      </p>
    </section>
  );
}
