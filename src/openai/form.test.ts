import { expect, test } from "vitest";
import { readForm } from "./form.ts";

const post = (body, type) =>
  readForm(
    new Request("http://localhost", { method: "POST", body, headers: type ? { "content-type": type } : {} }),
  );
const TYPE = "multipart/form-data; boundary=b";
const part = (parameters, content) =>
  `--b\r\nContent-Disposition: form-data; ${parameters}\r\n\r\n${content}\r\n`;

test("it reads what FormData writes, with every byte of a file", async () => {
  const bytes = Buffer.from([...Array(256).keys(), ...Buffer.from("\r\n--\r\n\r\n")]);
  const form = new FormData();
  form.append("file", new Blob([bytes]), 'a "b"; name=é.wav');
  const fields = { prompt: " Zoë\r\n", stream: "True", temperature: "0.20", language: "", "include[]": "a" };
  for (const entry of [...Object.entries(fields), ["include[]", "b"]]) form.append(...entry);
  const { file, ...others } = await post(form);
  expect(Buffer.from(await file.arrayBuffer())).toEqual(bytes);
  expect(others).toEqual({ prompt: " Zoë\r\n", stream: true, temperature: 0.2, include: ["a", "b"] });
});

test("and names with no quotes, a filename*, a quoted boundary, a preamble and no last line break", async () => {
  const file = `--b\r\nContent-Type: audio/wav\r\ncontent-disposition: form-data; name=file; filename=a.wav; filename*=utf-8''a.wav\r\n\r\nRIFF\r\n`;
  const fields = await post(
    `Hello\r\n${file}${part("name=model", "any")}--b--`,
    'Multipart/Form-Data; charset=utf-8; boundary="b"',
  );
  expect([await fields.file.text(), fields.model]).toEqual(["RIFF", "any"]);
});

test.for([
  ["a=&a=", "application/x-www-form-urlencoded", /must be sent as multipart/],
  ["RIFF", "multipart/form-data", /with its boundary/],
  ["", TYPE, /cut short/],
  [part("name=a", "b"), TYPE, /cut short/],
  [`${part("name=a[]", "").repeat(101)}--b--`, TYPE, /over 100 fields/],
  [`${part("name=a", "").repeat(2)}--b--`, TYPE, /"a" twice/],
  ["--b\r\nno headers\r\n--b--", TYPE, /no name/],
  [`${part("name=file", "talk.wav")}--b--`, TYPE, /file=@talk.wav/],
  [`${part("name=prompt", "a".repeat(2 ** 20 + 1))}--b--`, TYPE, /text field of over/],
])("bad body %# is refused", async ([body, type, message]) => {
  await expect(post(body, type)).rejects.toMatchObject({
    code: "invalid-request",
    message: expect.stringMatching(message),
  });
});

test("a part may end with its headers, and a filename may hold escaped quotes", async () => {
  const empty = "--b\r\nContent-Disposition: form-data; name=prompt\r\n\r\n";
  const { file, prompt } = await post(
    `${part('name="file"; filename="a\\"; name=b.wav"', "RIFF")}${empty}--b--`,
    TYPE,
  );
  expect([await file.text(), prompt]).toEqual(["RIFF", ""]);
});
