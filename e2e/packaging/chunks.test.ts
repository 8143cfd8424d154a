/** What the browser's build does to its chunks, so that they gzip better. */
import { expect, test } from "vitest";
import { orderModules } from "../../scripts/order-modules.ts";
import { unaliasExports } from "../../scripts/unalias-exports.ts";

test("modules are grouped, but follow what they import, also through another chunk", () => {
  const imports = { "/kernels/b.ts": ["/elsewhere.ts"], "/elsewhere.ts": ["/src/text/c.ts"] };
  const ids = [
    "\0rolldown/runtime.js",
    "/z.ts",
    "/src/text/c.ts",
    "/src/gpu/d.ts",
    "/kernels/b.ts",
    "/a.wgsl",
  ];
  expect(orderModules(ids, (id) => imports[id] ?? [])).toEqual([
    ...["\0rolldown/runtime.js", "/a.wgsl", "/src/text/c.ts"],
    ...["/kernels/b.ts", "/src/gpu/d.ts", "/z.ts"],
  ]);
});

const ENGINE = "var a,b,$e;export{b as a,a as b,$e as c,$e as d};";
const unaliased = (user) => [
  ...unaliasExports(new Map(Object.entries({ "engine.js": ENGINE, "user.js": user })), "engine.js").values(),
];

test("imports and re-exports get the same variables under their new names", () => {
  expect(
    unaliased(
      'import{a as e}from"./other.js";import{a,d as t}from"./engine.js";export{b as f}from"./engine.js";',
    ),
  ).toEqual([
    "var a,b,$e;export{b,a,$e};",
    'import{a as e}from"./other.js";import{b as a,$e as t}from"./engine.js";export{a as f}from"./engine.js";',
  ]);
});

test.for(["import(`./engine.js`).then(e=>e.a)", 'import*as e from"./engine.js"'])(
  "aliases stay beside %s",
  (user) => expect(unaliased(user)).toEqual([ENGINE, user]),
);

test.for([
  'import{a}from"../engine.js";',
  'import e,{a}from"./engine.js";',
  'import{a}from"./engine.js";import(`../../engine.js`)',
])("the build fails at %s", (user) => expect(() => unaliased(user)).toThrow("user.js imports engine.js"));
