/**
 * Markdown from a model, as elements. The text is never parsed as HTML: marked finds its structure, and only
 * the elements named here are made. So HTML in a reply shows as typed, and an image is only a link to it.
 */

import type { MarkedToken, Token, Tokens } from "marked";
import { type ComponentChildren, h } from "preact";
import { useMemo, useRef } from "preact/hooks";
import { splitBlocks } from "./blocks.ts";
import { CodeBlock } from "./code-block.tsx";

const LONG_TABLE_ROWS = 100;

export function Markdown({ text }: { text: string }) {
  const blocks = useRef<Token[]>([]);
  blocks.current = useMemo(() => splitBlocks(text, blocks.current), [text]);
  return (
    <div class="markdown">
      {blocks.current.map((token, index) => (
        <Kept key={index} version={token} draw={() => draw(token)} />
      ))}
    </div>
  );
}

/** Draws again only when `version` changes. */
function Kept({ version, draw }: { version: unknown; draw(): ComponentChildren }) {
  return useMemo(draw, [version]);
}

const drawAll = (tokens: Token[]) => tokens.map(draw);

function draw(anyToken: Token): ComponentChildren {
  // Other kinds come only from extensions.
  const token = anyToken as MarkedToken;
  switch (token.type) {
    case "paragraph":
      return <p dir="auto">{drawAll(token.tokens)}</p>;
    case "heading":
      // The chat's title is the page's first level.
      return h(`h${Math.min(token.depth + 1, 6)}`, { dir: "auto" }, drawAll(token.tokens));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, drawAll(token.tokens));
    case "list":
      return drawList(token);
    case "list_item":
      return <li>{drawAll(token.tokens)}</li>;
    case "checkbox":
      return <input type="checkbox" disabled checked={token.checked} aria-label="Done" />;
    case "table":
      return drawTable(token);
    case "code":
      return (
        <CodeBlock
          code={token.text}
          language={token.lang?.split(" ")[0] ?? ""}
          isOpen={!/(```|~~~)\s*$/.test(token.raw.slice(-20))}
        />
      );
    case "codespan":
      return <code>{token.text}</code>;
    case "link":
      return drawLink(token.href, drawAll(token.tokens));
    case "image":
      return drawLink(token.href, `Image: ${token.text || token.href}`);
    case "hr":
    case "br":
      return h(token.type, null);
    case "html":
      if (token.block) return <p>{token.text.trimEnd()}</p>;
      // The only way to break a line in a table's cell.
      return /^<br\s*\/?>$/i.test(token.text) ? <br /> : token.text;
    case "text":
      return token.tokens ? drawAll(token.tokens) : decodeEntities(token.text);
    case "escape":
      return token.text;
    case "space":
    case "def":
      return null;
  }
}

function drawLink(href: string, label: ComponentChildren) {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return label;
  return (
    <a href={href} title={href} target="_blank" rel="noreferrer">
      {label}
    </a>
  );
}

function drawList({ ordered, start, loose, items }: Tokens.List) {
  return h(
    ordered ? "ol" : "ul",
    { start, dir: "auto" },
    items.map((item, index) => <Kept key={index} version={`${loose} ${item.raw}`} draw={() => draw(item)} />),
  );
}

function drawTable({ header, rows }: Tokens.Table) {
  const drawRow = (cells: Tokens.TableCell[]) =>
    h(
      "tr",
      null,
      cells.map(({ header, align, tokens }) => h(header ? "th" : "td", { class: align }, drawAll(tokens))),
    );
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <div class="table" tabIndex={0}>
      <table class={rows.length > LONG_TABLE_ROWS ? "long" : undefined}>
        <thead>{drawRow(header)}</thead>
        <tbody>
          {rows.map((cells, index) => (
            <Kept key={index} version={cells.map(({ text }) => text).join("|")} draw={() => drawRow(cells)} />
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** The browser knows the names. It is shown one name at a time, and so never any markup. */
function decodeEntities(text: string): string {
  return text.replace(
    /&#?\w+;/g,
    (entity) => new DOMParser().parseFromString(`<body>${entity}`, "text/html").body.textContent,
  );
}
