/**
 * Runs a Jinja template as Python would, within limits.
 *
 * Chat templates are written for Python, and a prompt that differs by a character is another prompt. A
 * template is also a program from a stranger's repository. @huggingface/jinja has no hooks for either
 * concern, but every expression passes through its interpreter's `evaluate`, so that is wrapped here.
 */
import { Environment, Interpreter, Template } from "@huggingface/jinja";
import { FILTERS, GLOBALS, iterate, repr, STRING_METHODS, str } from "./python-builtins.ts";

const MAX_SOURCE_LENGTH = 500_000;
const MAX_RENDER_MS = 2000;
/** Nothing that a template makes may be larger than this, plus a multiple of what it was given. */
const MAX_OWN_LENGTH = 1_000_000;
/** JSON may escape one character as six. */
const MAX_GROWTH = 8;

type Value = ReturnType<Interpreter["evaluate"]>;

/** The fields of the library's syntax nodes that matter here. */
interface SyntaxNode {
  type: string;
  value?: unknown;
  operand?: SyntaxNode;
  filter?: SyntaxNode;
  callee?: SyntaxNode;
  args?: SyntaxNode[];
  object?: SyntaxNode;
  property?: SyntaxNode;
  computed?: boolean;
  left?: SyntaxNode;
  right?: SyntaxNode;
  operator?: { value: string };
  iterable?: SyntaxNode;
  test?: SyntaxNode;
  negate?: boolean;
}

const STATEMENTS = /^(StringLiteral|If|For|Set|Macro|Comment|Break|Continue)$|Statement$/;

export type Render = (variables: Readonly<Record<string, unknown>>) => string;

export function compileTemplate(source: string): Render {
  if (source.length > MAX_SOURCE_LENGTH) throw new Error(`it is longer than ${MAX_SOURCE_LENGTH} characters`);
  // Python's Jinja reads every kind of line end as "\n".
  const program = new Template(source.replace(/\r\n?/g, "\n")).parsed;
  makeConversionsExplicit(program);

  return (variables) => {
    const environment = new Environment();
    for (const [name, value] of Object.entries({ ...variables, ...GLOBALS })) environment.set(name, value);
    const interpreter = new Interpreter(environment);
    const inLibrary = interpreter.evaluate.bind(interpreter);
    const checkLimits = limits(MAX_OWN_LENGTH + MAX_GROWTH * JSON.stringify(variables).length);

    interpreter.evaluate = (node, scope) => {
      const evaluate = (part?: SyntaxNode) => interpreter.evaluate(part, scope);
      const result = node && asInPython(node, evaluate);
      const value = result?.type === "Evaluated" ? (result.value as Value) : inLibrary(result, scope);
      checkLimits(value);
      return value;
    };
    return String(interpreter.run(program).value);
  };
}

/** Wraps what is printed in the filter `string`, and what is looped over in the filter `list`. In place. */
function makeConversionsExplicit(tree: object): void {
  for (const [field, child] of Object.entries(tree)) {
    if (typeof child !== "object" || child === null) continue;
    makeConversionsExplicit(child);
    if (!["body", "alternate", "defaultBlock"].includes(field)) continue;
    for (const [index, node] of (child as SyntaxNode[]).entries()) {
      if (!STATEMENTS.test(node.type)) child[index] = withFilter(node, "string");
    }
  }
  const node: Partial<SyntaxNode> = tree;
  // The other kind is `for x in xs if test`, which the library takes apart itself.
  if (node.iterable && node.iterable.type !== "SelectExpression")
    node.iterable = withFilter(node.iterable, "list");
}

/** The node takes its operand's class: the library looks for a macro's `caller` only inside its own nodes. */
function withFilter(operand: SyntaxNode, name: string): SyntaxNode {
  const node = { type: "FilterExpression", operand, filter: { type: "Identifier", value: name } };
  return Object.setPrototypeOf(node, Object.getPrototypeOf(operand));
}

const evaluated = (value: Value): SyntaxNode => ({ type: "Evaluated", value });
const fromPlain = (value: unknown) => evaluated(new Environment().set("value", value));

function toPlain({ type, value }: Value): unknown {
  if (type === "NullValue") return null;
  if (Array.isArray(value)) return value.map(toPlain);
  if (value instanceof Map) return Object.fromEntries([...value].map(([key, item]) => [key, toPlain(item)]));
  return value;
}

/** Returns the node's value where Python differs, or else the node for the library, with evaluated parts filled in. */
function asInPython(node: SyntaxNode, evaluate: (part?: SyntaxNode) => Value): SyntaxNode {
  const call = (builtin: (...args: never[]) => unknown, subject: Value, args: SyntaxNode[] = []) =>
    fromPlain(builtin(...([subject, ...args.map(evaluate)].map(toPlain) as never[])));
  const { filter, callee, operator } = node;

  if (node.type === "FilterExpression" && filter) {
    const operand = evaluate(node.operand);
    const name = String((filter.callee ?? filter).value);
    const { value } = operand;
    // The first three cases avoid a copy. The fourth keeps the ".0" of a float, which a plain number would lose.
    if (name === "string" && typeof value === "string") return evaluated(operand);
    if (name === "list") return Array.isArray(value) ? evaluated(operand) : call(iterate, operand);
    if (name === "length" && Array.isArray(value)) return fromPlain(value.length);
    if (name === "string" && typeof value === "number") return fromPlain(operand.toString());
    if ((name === "first" || name === "last") && Array.isArray(value) && value.length === 0)
      return fromPlain(undefined);
    if (name === "items" && operand.type === "UndefinedValue") return fromPlain([]);
    // The library takes only literal arguments for these two.
    if (name === "selectattr" || name === "rejectattr") {
      const args = filter.args?.map((argument) => ({
        type: "StringLiteral",
        value: evaluate(argument).value,
      }));
      if (args?.every((argument) => typeof argument.value === "string"))
        return { ...node, operand: evaluated(operand), filter: { ...filter, args } };
    }
    const isPositional = !filter.args?.some((argument) => argument.type.startsWith("Keyword"));
    const builtin = isPositional && Object.hasOwn(FILTERS, name) && FILTERS[name];
    return builtin ? call(builtin, operand, filter.args) : { ...node, operand: evaluated(operand) };
  }
  if (node.type === "CallExpression" && callee?.object && !callee.computed) {
    const name = String(callee.property?.value);
    const method = Object.hasOwn(STRING_METHODS, name) && STRING_METHODS[name];
    if (method) return call(method, evaluate(callee.object), node.args);
  }
  // The library has no `dict`, but `namespace` takes the same arguments.
  if (callee?.type === "Identifier" && callee.value === "dict")
    return fromPlain(toPlain(evaluate({ ...node, callee: { ...callee, value: "namespace" } })));
  if (node.type === "TestExpression" && node.test?.value === "iterable") {
    const isIterable = !/^(Null|Integer|Float|Boolean)/.test(evaluate(node.operand).type);
    return fromPlain(isIterable !== node.negate);
  }
  if (node.type === "BinaryExpression" && operator && ["~", "*", "==", "!="].includes(operator.value)) {
    const [left, right] = [evaluate(node.left), evaluate(node.right)];
    if (operator.value === "~") return fromPlain(print(left) + print(right));
    if (operator.value !== "*") return fromPlain(equals(left, right) === (operator.value === "=="));
    if (typeof left.value === "string") return fromPlain(left.value.repeat(Math.max(Number(right.value), 0)));
    return { ...node, left: evaluated(left), right: evaluated(right) };
  }
  return node;
}

function print(value: Value): string {
  return typeof value.value === "number" ? value.toString() : str(toPlain(value));
}

/** The library uses JavaScript's `==`, by which "" is 0, None is undefined, and no two lists are equal. */
function equals(left: Value, right: Value): boolean {
  const [a, b] = [left, right].map(toPlain).map((value) => (typeof value === "boolean" ? +value : value));
  return a === b || (typeof a === "object" && repr(a) === repr(b));
}

function limits(maxLength: number): (value: Value) => void {
  const deadline = performance.now() + MAX_RENDER_MS;
  const lengths = new WeakMap<object, number>();
  // Counts through lists and dictionaries: a list that holds another twice is tiny until it is printed.
  function lengthOf({ value }: Value): number {
    if (typeof value === "string") return value.length;
    if (typeof value !== "object" || value === null) return 1;
    let length = lengths.get(value);
    if (length === undefined) {
      length = [...value.values()].reduce((sum, item) => sum + lengthOf(item), 1);
      lengths.set(value, length);
    }
    return length;
  }
  return (value) => {
    if (lengthOf(value) > maxLength) throw new Error(`it made more than ${maxLength} characters`);
    if (performance.now() > deadline) throw new Error(`it ran for more than ${MAX_RENDER_MS} ms`);
  };
}
