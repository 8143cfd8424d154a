import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { hexadecimal } from "./sha256.ts";
import { createSha256 } from "./streaming-sha256.ts";

function hashOf(parts) {
  const hash = createSha256();
  for (const part of parts) hash.update(part);
  return hexadecimal(hash.digest());
}

const expectedOf = (parts) =>
  parts.reduce((hash, part) => hash.update(part), createHash("sha256")).digest("hex");

test("every length around a block's end, in parts of any size, hashes as in Node", () => {
  const bytes = new Uint8Array(260).map((_, index) => 151 * index + 200);
  for (let length = 0; length <= bytes.length; length++) {
    for (const size of [1, 7, 63, 64, 65, 130, 260]) {
      const parts = Array.from({ length: length / size + 2 }, (_, index) =>
        bytes.subarray(0, length).subarray(index * size, (index + 1) * size),
      );
      expect(hashOf(parts), `${length} by ${size}`).toBe(expectedOf(parts));
    }
  }
});

test("a length past 32 bits hashes as in Node", { tags: "large" }, () => {
  const parts = Array(129).fill(new Uint8Array(2 ** 22 + 1).fill(7));
  expect(hashOf(parts)).toBe(expectedOf(parts));
});
