/** Rewrites a safetensors file, for tests that need a variant of a tiny checkpoint. */
import { readFile, writeFile } from "node:fs/promises";

/** Gives each tensor whose name matches `bytes` of zeros, in its place among the others. */
export async function inflateTensors(path: string, names: RegExp, bytes: number): Promise<void> {
  const file = await readFile(path);
  const dataStart = 8 + Number(file.readBigUInt64LE());
  const { __metadata__, ...tensors } = JSON.parse(file.subarray(8, dataStart).toString());
  const inFileOrder = Object.keys(tensors).sort(
    (a, b) => tensors[a].data_offsets[0] - tensors[b].data_offsets[0],
  );

  let end = 0;
  const data = inFileOrder.map((name) => {
    const stored = file.subarray(dataStart).subarray(...tensors[name].data_offsets);
    const values = names.test(name) ? Buffer.alloc(bytes) : stored;
    if (values !== stored) tensors[name] = { dtype: "F16", shape: [bytes / 2] };
    tensors[name].data_offsets = [end, end + values.length];
    end += values.length;
    return values;
  });
  const header = Buffer.from(JSON.stringify(tensors));
  await writeFile(path, [new Uint8Array(BigUint64Array.of(BigInt(header.length)).buffer), header, ...data]);
}
