/** A block of code, coloured if its language is known. While it streams, only changed lines are drawn. */

import { useMemo } from "preact/hooks";
import { type ParsedLine, parse } from "sugar-high/core";
import { lang, languages } from "sugar-high/lang";
import { CopyButton } from "../ui/buttons.tsx";

/** Colouring reads the whole block for each frame, so a longer one stays plain. */
const MAX_COLOURED_CHARACTERS = 30_000;
const COLOURED = new Set(["keyword", "string", "comment", "class", "entity", "property"]);

export function CodeBlock({ code, language }: { code: string; language: string }) {
  const name = lang(language);
  const config = code.length <= MAX_COLOURED_CHARACTERS && languages.find(({ id }) => id === name)?.config;
  return (
    <figure class="code">
      <figcaption>
        {language || "text"}
        <CopyButton label="Copy code" text={code} />
      </figcaption>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <pre tabIndex={0}>
        <code>
          {config ? parse(code, config).lines.map((line) => <Line key={line.index} {...line} />) : code}
        </code>
      </pre>
    </figure>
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
