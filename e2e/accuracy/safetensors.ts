/** Rewrites a safetensors file, for tests that need a variant of a tiny checkpoint. */
import { readFile, writeFile } from "node:fs/promises";

interface StoredTensor {
  readonly name: string;
  readonly entry: object;
  readonly values: Uint8Array;
}

const zeros = (name: string, bytes: number): StoredTensor => ({
  name,
  entry: { dtype: "F16", shape: [bytes / 2] },
  values: new Uint8Array(bytes),
});

/** Gives each tensor whose name matches `bytes` of zeros, in its place among the others. */
export function inflateTensors(path: string, names: RegExp, bytes: number): Promise<void> {
  return replaceTensors(path, (tensor) => [names.test(tensor.name) ? zeros(tensor.name, bytes) : tensor]);
}

/** Puts an unused tensor of `bytes` before the one with this name. */
export function insertGap(path: string, name: string, bytes: number): Promise<void> {
  return replaceTensors(path, (tensor) => (tensor.name === name ? [zeros("gap", bytes), tensor] : [tensor]));
}

export function copyTensor(path: string, original: string, name: string): Promise<void> {
  return replaceTensors(path, (tensor) =>
    tensor.name === original ? [tensor, { ...tensor, name }] : [tensor],
  );
}

export function renameTensors(path: string, names: Record<string, string>): Promise<void> {
  return replaceTensors(path, (tensor) => [{ ...tensor, name: names[tensor.name] ?? tensor.name }]);
}

async function replaceTensors(
  path: string,
  replace: (tensor: StoredTensor) => StoredTensor[],
): Promise<void> {
  const file = await readFile(path);
  const dataStart = 8 + Number(file.readBigUInt64LE());
  const { __metadata__, ...entries } = JSON.parse(file.subarray(8, dataStart).toString());
  const tensors = Object.keys(entries)
    .sort((a, b) => entries[a].data_offsets[0] - entries[b].data_offsets[0])
    .flatMap((name) => {
      const entry = entries[name];
      return replace({ name, entry, values: file.subarray(dataStart).subarray(...entry.data_offsets) });
    });

  let end = 0;
  const placed = tensors.map(({ name, entry, values }) => {
    end += values.length;
    return [name, { ...entry, data_offsets: [end - values.length, end] }];
  });
  const header = Buffer.from(JSON.stringify(Object.fromEntries(placed)));
  const size = new Uint8Array(BigUint64Array.of(BigInt(header.length)).buffer);
  await writeFile(path, [size, header, ...tensors.map(({ values }) => values)]);
}
