/**
 * Markdown from a model, as elements. The text is never parsed as HTML: marked finds its structure, and only
 * the elements named here are made. So HTML in a reply shows as typed, and an image is only a link to it.
 */

import type { MarkedToken, Token, Tokens } from "marked";
import { type ComponentChildren, h } from "preact";
import { useMemo, useRef } from "preact/hooks";
import { splitBlocks } from "./blocks.ts";
import { CodeBlock } from "./code-block.tsx";
import type { FormulaToken } from "./delimiters.ts";
import { directionOf } from "./direction.ts";
import { Formula, IsGrowing } from "./formula.tsx";
import type { PlaceholderToken } from "./lexer.ts";

const LONG_TABLE_ROWS = 100;

/** `isLive` says that more text may come, so that a formula at its end is typeset as far as it goes. */
export function Markdown({ text, isLive = false }: { text: string; isLive?: boolean }) {
  const blocks = useRef<Token[]>([]);
  blocks.current = useMemo(() => splitBlocks(text, blocks.current), [text]);
  return (
    <div class="markdown">
      {blocks.current.map((token, index) => (
        <Block key={index} token={token} isGrowing={isLive && index === blocks.current.length - 1} />
      ))}
    </div>
  );
}

function Block({ token, isGrowing }: { token: Token; isGrowing: boolean }) {
  return useMemo(() => <IsGrowing value={isGrowing}>{draw(token)}</IsGrowing>, [token, isGrowing]);
}

/** Draws again only when `version` changes. */
function Memoized({ version, draw }: { version: unknown; draw(): ComponentChildren }) {
  return useMemo(draw, [version]);
}

const drawAll = (tokens: Token[]) => tokens.map(draw);

function draw(anyToken: Token): ComponentChildren {
  const token = anyToken as MarkedToken | FormulaToken | PlaceholderToken;
  switch (token.type) {
    case "paragraph":
      return <p dir={directionOf(token)}>{drawAll(token.tokens)}</p>;
    case "heading":
      // The chat's title is the page's first level.
      return h(`h${Math.min(token.depth + 1, 6)}`, { dir: directionOf(token) }, drawAll(token.tokens));
    case "blockquote":
      return <blockquote dir={directionOf(token)}>{drawAll(token.tokens)}</blockquote>;
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, drawAll(token.tokens));
    case "list":
      return drawList(token);
    case "list_item":
      // Its paragraphs take the list's direction, so that each stays beside its bullet.
      return (
        <li>
          {token.tokens.map((part) =>
            part.type === "paragraph" ? <p>{drawAll(part.tokens ?? [])}</p> : draw(part),
          )}
        </li>
      );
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
    case "formula":
      return <Formula {...token} />;
    case "placeholder":
      return <Formula {...token.formula} />;
    case "codespan":
      return <code>{token.text}</code>;
    case "link":
      return drawLink(token.href, drawAll(token.tokens));
    case "image":
      return drawLink(token.href, ["Image: ", token.text ? drawAll(token.tokens) : token.href]);
    case "hr":
    case "br":
      return h(token.type, null);
    case "html":
      if (token.block) return <p dir="auto">{token.text.trimEnd()}</p>;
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

function drawList(list: Tokens.List) {
  const { ordered, start, loose, items } = list;
  return h(
    ordered ? "ol" : "ul",
    { start, dir: directionOf(list) },
    items.map((item, index) => (
      <Memoized key={index} version={`${loose} ${item.raw}`} draw={() => draw(item)} />
    )),
  );
}

function drawTable(table: Tokens.Table) {
  const { header, rows } = table;
  const drawRow = (cells: Tokens.TableCell[]) =>
    h(
      "tr",
      null,
      cells.map(({ header, align, tokens }) =>
        h(header && tokens.length > 0 ? "th" : "td", { class: align }, drawAll(tokens)),
      ),
    );
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <div class="table" dir={directionOf(table)} tabIndex={0}>
      <table class={rows.length > LONG_TABLE_ROWS ? "long" : undefined}>
        <thead>{drawRow(header)}</thead>
        <tbody>
          {rows.map((cells, index) => (
            <Memoized
              key={index}
              version={cells.map(({ text }) => text).join("|")}
              draw={() => drawRow(cells)}
            />
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** Lets the browser decode entities. It is given one entity at a time, so it never parses markup. */
function decodeEntities(text: string): string {
  return text.replace(
    /&#?\w+;/g,
    (entity) => new DOMParser().parseFromString(`<body>${entity}`, "text/html").body.textContent,
  );
}
