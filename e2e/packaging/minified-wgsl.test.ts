/** The browser's build minifies WGSL, and most kernels are only ever tested from source. */
import { expect, test } from "vitest";
import { minifyWgsl } from "../../scripts/minify-wgsl.ts";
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
