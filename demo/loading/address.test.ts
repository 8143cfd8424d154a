import { expect, test } from "vitest";
import { bareAddress, withoutSecrets } from "./address.ts";

test.each([
  ["https://me:secret@host/model/?signature=se cret@x#secret", "https://host/model/"],
  ["https://secret@host", "https://host"],
  ["https://me:se@cret@host/model", "https://host/model"],
  ["me:secret@host/model", "host/model"],
  ["./model?secret", "./model"],
  ["https://host/npm/model@1.0/", "https://host/npm/model@1.0/"],
])("%s is stored as %s", (address, bare) => {
  expect(bareAddress(address)).toBe(bare);
});

test("a message loses the secrets of the addresses in it", () => {
  expect(withoutSecrets('Why? "ftp://me:secret@host/a?key=secret" and "me:secret@host" fail.')).toBe(
    'Why? "ftp://host/a" and "host" fail.',
  );
});
