/** A block of code, coloured if its language is known. While it streams, only changed lines are drawn. */

import { useMemo } from "preact/hooks";
import { type ParsedLine, parse } from "sugar-high/core";
import { lang, languages } from "sugar-high/lang";
import { CopyButton } from "../ui/buttons.tsx";

/** While a block streams, it is coloured in runs of lines, each by itself. Once it ends, as a whole. */
const RUN_OF_LINES = /(?:[^\n]*\n){1,30}|[^\n]+/g;
/** A longer block is not highlighted. */
const MAX_COLOURED_CHARACTERS = 30_000;
const COLOURED = new Set(["keyword", "string", "comment", "class", "entity", "property"]);

export function CodeBlock({ code, language, isOpen }: { code: string; language: string; isOpen?: boolean }) {
  const name = lang(language);
  const config = code.length <= MAX_COLOURED_CHARACTERS && languages.find(({ id }) => id === name)?.config;
  const runs = isOpen ? (code.match(RUN_OF_LINES) ?? []) : [code];
  return (
    <figure class="code">
      <figcaption>
        {language || "text"}
        <CopyButton label="Copy code" text={code} />
      </figcaption>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <pre tabIndex={0}>
        <code>
          {config
            ? runs.map((run, index) => <Lines key={index} code={run.replace(/\n$/, "")} config={config} />)
            : code}
        </code>
      </pre>
    </figure>
  );
}

function Lines({ code, config }: { code: string; config: Parameters<typeof parse>[1] }) {
  return useMemo(
    () => (
      <span class="line">
        {parse(code, config).lines.map((line) => (
          <Line key={line.index} {...line} />
        ))}
      </span>
    ),
    [code, config],
  );
}

function Line({ value, tokens }: ParsedLine) {
  // A later line can close a string or a comment, and so colour this one anew.
  const types = tokens.map(({ type }) => type).join();
  return useMemo(
    () => (
      <span class="line">
        {tokens.map(({ type, value }) => (COLOURED.has(type) ? <span class={type}>{value}</span> : value))}
        {"\n"}
      </span>
    ),
    [value, types],
  );
}
