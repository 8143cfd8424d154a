/**
 * Joins WGSL fragments into one shader, with a list of constants. Fragments are plain WGSL but for
 * two conventions:
 *
 * - A buffer is declared without `@group` and `@binding`, and bound by its name. One that a dispatch
 *   does not supply reads as zeros, so an optional input costs no binding and seldom a branch.
 * - A loop from zero to one of those constants that ends its first line with `// unroll` is written out, so
 *   that the arrays it indexes stay in registers.
 */
import { ShaderLMError } from "../error.ts";

/** A number is a u32. A string is a WGSL expression, as from `float`. */
export type Constants = Readonly<Record<string, number | boolean | string>>;

/** WGSL text, or the import of a file that most models do not need, which a page then fetches on demand. */
export type Fragment = string | (() => Promise<{ default: string }>);

export interface Shader<Text = Fragment> {
  /** Directives such as `enable` go in the first. */
  readonly fragments: readonly Text[];
  readonly constants: Constants;
}

export interface ComposedShader {
  readonly code: string;
  /** In binding order. */
  readonly bindings: readonly { readonly name: string; readonly type: GPUBufferBindingType }[];
}

// Spaces are optional, since the browser's build minifies the WGSL.
const BUFFER = /^var<(uniform|storage, ?read|storage, ?read_write)> ?(\w+): ?(.+);/gm;
const UNROLLED_LOOP =
  /^( *)for ?\(var (\w+) ?= ?0u; ?\2 ?< ?(\w+); ?\2\+\+\) ?\{ ?\/\/ unroll\n([\s\S]*?)^\1\}$/gm;

export const float = (value: number): string => `f32(${value.toExponential()})`;

export async function fetchFragments({ fragments, constants }: Shader): Promise<Shader<string>> {
  const texts = fragments.map(async (each) => (typeof each === "string" ? each : (await each()).default));
  try {
    return { fragments: await Promise.all(texts), constants };
  } catch (cause) {
    throw new ShaderLMError("download-failed", `A kernel's code could not be fetched: ${cause}`, { cause });
  }
}

export function compose(
  { fragments, constants }: Shader<string>,
  bound: ReadonlySet<string>,
): ComposedShader {
  const bindings: { name: string; type: GPUBufferBindingType }[] = [];
  const unbound: string[] = [];
  const body = fragments
    .join("\n")
    .replaceAll("\r\n", "\n")
    .replace(BUFFER, (declaration, space: string, name: string, type: string) => {
      if (!bound.has(name)) {
        unbound.push(name);
        const sized = type.replace(/^(array<.+)>$/, "$1, 1>");
        return space.endsWith("write") ? `var<private> ${name}: ${sized};` : `const ${name} = ${sized}();`;
      }
      const access = space.endsWith("read") ? "read-only-storage" : "storage";
      bindings.push({ name, type: space === "uniform" ? "uniform" : access });
      return `@group(0) @binding(${bindings.length - 1}) ${declaration}`;
    });
  const declarations = Object.entries(constants).map(
    ([name, value]) => `const ${name} = ${value}${typeof value === "number" ? "u" : ""};`,
  );
  // Module-scope declarations may come in any order, but directives must lead.
  return {
    code: `${unroll(unbound.reduce(indexAtZero, body), constants)}\n${declarations.join("\n")}\n`,
    bindings,
  };
}

/**
 * An unbound array has one element, and WGSL does not say what lies past it. The index is multiplied by zero and not
 * replaced, since arithmetic on a constant may be a compile error, even in a branch that never runs.
 */
function indexAtZero(code: string, name: string): string {
  const access = new RegExp(String.raw`(?<![.\w])${name}\[((?:[^[\]]|\[[^[\]]*\])*)\]`, "g");
  return code.replace(access, `${name}[0u * ($1)]`);
}

function unroll(code: string, constants: Constants): string {
  return code.replace(UNROLLED_LOOP, (_loop, indent: string, index: string, limit: string, body: string) => {
    const count = Number(constants[limit] ?? Number.parseInt(limit, 10));
    if (!Number.isInteger(count)) throw new RangeError(`Cannot unroll a loop to ${limit}.`);
    const inner = unroll(body, constants);
    const copy = (value: number) => `${indent}{ let ${index} = ${value}u;\n${inner}${indent}}`;
    return Array.from({ length: count }, (_, value) => copy(value)).join("\n");
  });
}
