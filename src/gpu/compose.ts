/**
 * Joins WGSL fragments into one shader, with a list of constants. Fragments are plain WGSL but for
 * two conventions:
 *
 * - A buffer is declared without `@group` and `@binding`, and bound by its name. One that a dispatch
 *   does not supply reads as zeros, so an optional input costs no binding and seldom a branch.
 * - A loop from zero to one of those constants that ends its first line with `// unroll` is written out, so
 *   that the arrays it indexes stay in registers.
 */

/** A number is a u32. A string is a WGSL expression, as from `float`. */
export type Constants = Readonly<Record<string, number | boolean | string>>;

export interface Shader {
  /** WGSL text. Directives such as `enable` go in the first. */
  readonly fragments: readonly string[];
  readonly constants: Constants;
}

export interface ComposedShader {
  readonly code: string;
  /** In binding order. */
  readonly bindings: readonly { readonly name: string; readonly type: GPUBufferBindingType }[];
}

const BUFFER = /^var<(uniform|storage, read|storage, read_write)> (\w+): (.+);/gm;
const UNROLLED_LOOP = /^( *)for \(var (\w+) = 0u; \2 < (\w+); \2\+\+\) \{ \/\/ unroll\n([\s\S]*?)^\1\}$/gm;

export const float = (value: number): string => `f32(${value.toExponential()})`;

export function compose({ fragments, constants }: Shader, bound: ReadonlySet<string>): ComposedShader {
  const bindings: { name: string; type: GPUBufferBindingType }[] = [];
  const body = fragments
    .join("\n")
    .replaceAll("\r\n", "\n")
    .replace(BUFFER, (declaration, space: string, name: string, type: string) => {
      if (!bound.has(name)) {
        const sized = type.replace(/^(array<.+)>$/, "$1, 1>");
        return space.endsWith("write") ? `var<private> ${name}: ${sized};` : `const ${name} = ${sized}();`;
      }
      const access = space === "storage, read" ? "read-only-storage" : "storage";
      bindings.push({ name, type: space === "uniform" ? "uniform" : access });
      return `@group(0) @binding(${bindings.length - 1}) ${declaration}`;
    });
  const declarations = Object.entries(constants).map(
    ([name, value]) => `const ${name} = ${value}${typeof value === "number" ? "u" : ""};`,
  );
  // Module-scope declarations may come in any order, but directives must lead.
  return { code: `${unroll(body, constants)}\n${declarations.join("\n")}\n`, bindings };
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
