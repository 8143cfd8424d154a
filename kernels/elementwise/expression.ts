/** Generates one WGSL function from a chain of fused elementwise operations. */
import { float } from "../../src/gpu/compose.ts";
import { isTensor, operandOf } from "../../src/graph/inputs.ts";
import type { Elementwise, Formula, Operand } from "../../src/graph/operations.ts";
import { quadsOf } from "../arithmetic.ts";
import { activation, keyOf, type Resource, vector } from "../resources.ts";
import { activate } from "../shared/fragments.ts";
import type { Target } from "../target.ts";

/**
 * Returns WGSL that declares the inputs and `evaluate(row, quad)`, and the buffers to bind to those inputs. `width` is
 * the result's. A narrower operand is broadcast by repeating each of its values.
 */
export function expressionOf(operation: Elementwise, width: number, target: Target) {
  const inputs: Resource[] = [];
  const lines: string[] = [];

  function load(operand: Exclude<Operand, number>, repeat: number, column: number, quad = "quad"): string {
    const resource = isTensor(operand) ? activation(operand, target) : vector(operand);
    const isSame = (other: Resource) => keyOf(other) === keyOf(resource);
    if (!inputs.some(isSame)) inputs.push(resource);
    const buffer = `input${inputs.findIndex(isSame)}`;
    const first = isTensor(operand) ? `row * ${quadsOf(operand.width)}u + ` : "";
    if (repeat === 1 && column % 4 === 0) return `${buffer}[${first}${column / 4}u + ${quad}]`;
    // The padding of a row's last quad repeats the last column.
    const columns = bind(`min(columnsOf(quad), vec4u(${width - 1}u)) / ${repeat}u + ${column}u`);
    const values = [..."xyzw"].map((i) => `${buffer}[${first}${columns}.${i} / 4u][${columns}.${i} % 4u]`);
    return `vec4f(${values.join(", ")})`;
  }

  function read(operand: Operand): string {
    if (typeof operand === "number") return `vec4f(${float(operand)})`;
    const step = operation.chain?.find(({ output }) => output === operand);
    if (step) return resultOf(step, step.output.width);
    return load(operand, width / (isTensor(operand) ? operand.width : operand.rows), 0);
  }

  function resultOf(step: Elementwise, ownWidth: number): string {
    const { input, formula } = step;
    if (formula.name === "slice") return bind(load(input, width / ownWidth, formula.column));
    if (formula.name === "unpad")
      return bind(
        load(input, 1, 0, `quad + quad / ${formula.size / 4}u * ${(formula.paddedSize - formula.size) / 4}u`),
      );
    return bind(
      apply(formula, read(input), read(operandOf(step) ?? 0), `columnsOf(quad) / ${width / ownWidth}u`),
    );
  }

  function bind(value: string): string {
    lines.push(`  let v${lines.length} = ${value};\n`);
    return `v${lines.length - 1}`;
  }

  const result = resultOf(operation, width);
  const declarations = inputs.map((_, index) => `var<storage, read> input${index}: array<vec4f>;\n`);
  return {
    code: `${declarations.join("")}fn evaluate(row: u32, quad: u32) -> vec4f {\n${lines.join("")}  return ${result};\n}`,
    inputs: Object.fromEntries(inputs.map((resource, index) => [`input${index}`, resource])),
  };
}

function apply(
  formula: Exclude<Formula, { name: "slice" | "unpad" }>,
  x: string,
  y: string,
  columns: string,
): string {
  const [left, right] = "operandFirst" in formula && formula.operandFirst ? [y, x] : [x, y];
  switch (formula.name) {
    case "add":
      return `${left} + ${right}`;
    case "subtract":
      return `${left} - ${right}`;
    case "multiply":
      return `${left} * ${right}`;
    case "divide":
    case "power":
    case "min":
    case "max":
      return `${formula.name}(${left}, ${right})`;
    case "divideByRoot":
      return `${x} * inverseSqrt(${y})`;
    case "dropout":
      return `dropout(${x}, ${float(formula.rate)}, ${formula.seed}u, row, ${columns})`;
    case "clampedGlu":
      return `clampedGlu(${x}, ${y}, ${float(formula.limit)}, ${float(formula.sharpness)})`;
    case "softCap":
      return `${float(formula.cap)} * clampedTanh(${x} / ${float(formula.cap)})`;
    case "clamp":
      return `clamp(${x}, vec4f(${float(formula.min)}), vec4f(${float(formula.max)}))`;
    case "activate":
      return activate(formula.activation, x);
  }
}
