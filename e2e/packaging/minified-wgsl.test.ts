/** The browser's build minifies WGSL, and most kernels are only ever tested from source. */
import { expect, test } from "vitest";
import { minifyWgsl } from "../../scripts/minify-wgsl.ts";
import { shortenLocalNames, shortModuleNames } from "../../scripts/shorten-wgsl-names.ts";
import { compose } from "../../src/gpu/compose.ts";

const SOURCES = import.meta.glob("../../{kernels,src}/**/*.wgsl", {
  query: "?raw",
  import: "default",
  eager: true,
});

/** Every loop is unrolled twice. */
const constants = new Proxy({}, { get: () => 2 });

/** A run of operators counts as one token, so two that have come together show. */
function tokensOf(source, bound) {
  const { code, bindings } = compose({ fragments: [source], constants }, { has: () => bound });
  return { bindings, tokens: code.replace(/\/\/.*/g, "").match(/\w+|[-+*/%&|^<>=!]+|\S/g) };
}

test("every fragment composes to the same tokens and bindings, minified or not", () => {
  expect(Object.keys(SOURCES).length).toBeGreaterThan(40);
  for (const [path, source] of Object.entries(SOURCES)) {
    expect(source, `${path} has a block comment`).not.toMatch(/^[^/\n]*\/\*/m);
    for (const minified of [source, source.replaceAll("\n", "\r\n")].map(minifyWgsl)) {
      for (const bound of [true, false])
        expect(tokensOf(minified, bound), path).toEqual(tokensOf(source, bound));
    }
  }
});

test("comments and spaces go", () => {
  expect(minifyWgsl("// Why.\nfn f(a: i32) -> i32 {\n  return a - -1; // So.\n}\n")).toBe(
    "fn f(a:i32)->i32{return a- -1;}",
  );
});

test.for([
  [
    "members, built-ins and what follows the function",
    "fn f(@builtin(position) position: P) { let sum = position.sum; }\nconst sum = 1;",
    "fn f(@builtin(position) a: P) { let b = a.sum; }\nconst sum = 1;",
  ],
  [
    "an outer name before, in and after a declaration that hides it",
    "fn f() { g(step); { let step = step.x; g(step); } g(step); }",
    "fn f() { g(step); { let a = step.x; g(a); } g(step); }",
  ],
  [
    "a counter's name after its loop",
    "fn f() { for (var row = 0u; row < N; row++) { let one = row; } g(row); }",
    "fn f() { for (var a = 0u; a < N; a++) { let b = a; } g(row); }",
  ],
  ["letters in use", "fn f(a: u32, two: u32) { g(b, two, a); }", "fn f(a: u32, c: u32) { g(b, c, a); }"],
])("renaming locals spares %s", ([, source, expected]) => {
  expect(shortenLocalNames(source)).toBe(expected);
});

test("a module's name stays if it is a buffer's or in lower case, or if a script spells or builds it", () => {
  const functions = ["keyIndex", "step", "clampedTanh", "gateAt", "loadQ4"].map((name) => `fn ${name}() {}`);
  const fragments = [...functions, "var<uniform> allSettings: Aa;"].join("\n");
  // biome-ignore lint/suspicious/noTemplateCurlyInString: this is a script's text.
  const scripts = "`clampedTanh(${name}At(load${format}()))`";
  expect([...shortModuleNames(fragments, scripts)]).toEqual([["keyIndex", "Ab"]]);
});

test("a constant that a script defines is renamed if it has an underscore, and is not built", () => {
  // biome-ignore lint/suspicious/noTemplateCurlyInString: this is a script's text.
  const scripts = "({ TILE_ROWS, HEAD, [`${name}_STRIDE`]: 1 })";
  expect([...shortModuleNames("TILE_ROWS * HEAD * GATE_STRIDE", scripts)]).toEqual([["TILE_ROWS", "Aa"]]);
});

test("a name of the platform stays, though WGSL has it too or a comment mentions it", () => {
  const fragments = "// As NO_COLOR does.\nconst MAX_VALUE = TILE_ROWS;";
  const scripts = 'Number.MAX_VALUE * shader.constants.TILE_ROWS + "Set NO_COLOR."';
  expect([...shortModuleNames(fragments, scripts).keys()]).toEqual(["TILE_ROWS"]);
});
