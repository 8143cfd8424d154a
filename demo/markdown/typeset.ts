/** TeX to MathML elements, by Temml. This module, its styles and its fonts are fetched with the first formula. */

import mathFontUrl from "@fontsource/stix-two-math/files/stix-two-math-latin-400-normal.woff2?url";
import temml from "temml";
import scriptFontUrl from "temml/dist/Temml.woff2?url";
import temmlStyles from "temml/dist/Temml-Local.css?inline";
import ownStyles from "./typeset.css?inline";

const MAX_CHARACTERS = 4000;
const MAX_ELEMENTS = 3000;
const MAX_DEPTH = 40;
const MAX_EXPANSIONS = 1000;
/** Of a space or a rule, in em and in points. */
const MAX_SIZE: [number, number] = [10, 100];

const SAMPLE = String.raw`\sum_{k=1}^n \frac{\sqrt{x}}{2} = \begin{pmatrix} \alpha & \text{if} \end{pmatrix}`;

const UNBOUNDED = [
  // A macro that repeats its argument doubles the text with each expansion, so a count of those is no bound.
  /\\(?:[gex]?def|let|futurelet|(?:new|renew|provide)command)(?![a-zA-Z])/,
  // Temml makes as many columns as `alignat` asks for.
  /\\begin\s*\{align(?:ed)?at\*?\}(?!\s*\{\d\})/,
  // These could spell `alignat` in pieces.
  /\\begin(?![a-z]|\s*\{[\w*]+\})|\\(?:[a-zA-Z]*@|expandafter|TextOrMath)/,
];

const MACROS = {
  // These would make ids and links. Temml itself refuses \href, \includegraphics, \class, \id and \style.
  "\\label": "\\@firstoftwo{}{#1}",
  "\\ref": "\\text{#1}",
  "\\eqref": "\\text{(#1)}",
  // Temml builds the argument of each of these twice or more, so nesting them takes exponential time.
  "\\llap": "\\text{#1}",
  "\\mathllap": "{#1}",
  "\\equilibriumLeft": "\\xleftrightharpoons",
  "\\equilibriumRight": "\\xrightleftharpoons",
  // These would need a style attribute or a data: URL, which the page's Content-Security-Policy refuses.
  "\\pmb": "\\boldsymbol{#1}",
  "\\cancelto": "\\cancel{#2}^{#1}",
  "\\sideset": "{}#1{#3}#2",
};

// A constructed sheet arrives with the code. Its @font-face rules go, since the page's policy allows fonts only as
// bytes.
const sheet = new CSSStyleSheet();
sheet.replaceSync(temmlStyles.replace(/@font-face\s*\{[^}]*\}/g, "") + ownStyles);
document.adoptedStyleSheets.push(sheet);

/** Android and most of Linux have no font that can stretch a bracket. Temml's own has script capitals and primes. */
export async function loadFonts(): Promise<void> {
  const fonts = await Promise.all([
    fetchFont("STIX Two Math", mathFontUrl),
    fetchFont("Temml", scriptFontUrl),
  ]);
  for (const font of fonts) document.fonts.add(font);
}

async function fetchFont(family: string, url: string): Promise<FontFace> {
  const response = await fetch(url);
  return new FontFace(family, await response.arrayBuffer()).load();
}

/** The first formula takes several times as long as any other, to build and to lay out. Each gets a task of its own. */
export async function warmUp(): Promise<void> {
  const nextTask = () => new Promise((resolve) => setTimeout(resolve));
  const host = Object.assign(document.createElement("span"), { className: "formula" });
  await nextTask();
  host.append(typeset(SAMPLE, true) ?? "");
  await nextTask();
  document.body.append(host);
  host.getBoundingClientRect();
  host.remove();
}

/** Returns nothing for TeX that is invalid or passes a limit. */
export function typeset(tex: string, isDisplay: boolean): Element | undefined {
  if (tex.length > MAX_CHARACTERS || UNBOUNDED.some((pattern) => pattern.test(tex))) return undefined;
  const holder = document.createElement("span");
  try {
    temml.render(escapePercent(tex), holder, {
      displayMode: isDisplay,
      wrap: "tex",
      throwOnError: true,
      macros: { ...MACROS },
      maxExpand: MAX_EXPANSIONS,
      maxSize: MAX_SIZE,
    });
  } catch {
    return undefined;
  }
  if (holder.querySelectorAll("*").length > MAX_ELEMENTS || depthOf(holder) > MAX_DEPTH) return undefined;
  for (const element of holder.querySelectorAll<MathMLElement>(
    "[style*=color], [mathbackground]:not(mspace)",
  ))
    adaptColours(element);
  return holder.firstElementChild ?? undefined;
}

/** Models write `25%` for a percentage. TeX would take it for a comment, and drop the rest of the line. */
const escapePercent = (tex: string) => tex.replace(/\\.|%/g, (mark) => (mark === "%" ? "\\%" : mark));

const depthOf = ({ children }: Element): number => 1 + Math.max(0, ...Array.from(children, depthOf));

/** TeX's colours are meant for white paper. */
function adaptColours(element: MathMLElement): void {
  const { style } = element;
  const background = element.getAttribute("mathbackground");
  if (style.color) style.color = `color-mix(in srgb, ${style.color} 40%, var(--text))`;
  if (background) style.backgroundColor = `color-mix(in srgb, ${background} 25%, transparent)`;
}
