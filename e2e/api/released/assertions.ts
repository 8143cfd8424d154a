/** Assertions that leave a later release free to add fields and to reword messages. */
import assert from "node:assert/strict";
import { type ErrorCode, ShaderLMError } from "shaderlm";

/** Objects may have more fields than are expected. `Number` and `String` stand for any value of their type. */
export function matches(actual: unknown, expected: unknown, path = "result"): void {
  const found = `${path} is ${JSON.stringify(actual)}`;
  if (expected === Number) assert.ok(Number.isFinite(actual), `${found}, not a number`);
  else if (expected === String) assert.ok(typeof actual === "string", `${found}, not a string`);
  else if (typeof expected !== "object" || expected === null)
    assert.equal(actual, expected, `${found}, not ${JSON.stringify(expected)}`);
  else {
    assert.ok(typeof actual === "object" && actual !== null, `${found}, not an object`);
    if (Array.isArray(expected))
      assert.ok(
        Array.isArray(actual) && actual.length === expected.length,
        `${found}, not ${expected.length} items`,
      );
    for (const [key, value] of Object.entries(expected))
      matches(Reflect.get(actual, key), value, `${path}.${key}`);
  }
}

export function near(
  actual: ArrayLike<number> | undefined,
  expected: ArrayLike<number>,
  tolerance = 1e-3,
): void {
  assert.equal(actual?.length, expected.length);
  for (const [index, value] of Array.from(expected).entries()) {
    const found = actual?.[index] ?? Number.NaN;
    assert.ok(Math.abs(found - value) <= tolerance, `Value ${index} is ${found}, not ${value}`);
  }
}

export function failsWith(code: ErrorCode, promise: Promise<unknown>): Promise<void> {
  return assert.rejects(promise, (error) => {
    assert.ok(error instanceof ShaderLMError, String(error));
    matches(error, { name: "ShaderLMError", code, message: String });
    return true;
  });
}

export function heedsSignal(start: (options: { signal: AbortSignal }) => Promise<unknown>): Promise<void> {
  const reason = new Error("enough");
  return assert.rejects(start({ signal: AbortSignal.abort(reason) }), (error) => error === reason);
}

export async function collect<Item>(stream: AsyncIterable<Item>): Promise<Item[]> {
  const items: Item[] = [];
  for await (const item of stream) items.push(item);
  return items;
}
