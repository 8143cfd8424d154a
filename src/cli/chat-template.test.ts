/** `--chat-template`, on a tiny checkpoint that has no template of its own. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { failure } from "../engine/testing/scripted-engine.ts";
import { folderWith } from "../sources/testing/files.ts";
import { runChat } from "./chat.ts";
import { runServe } from "./serve.ts";
import { serve } from "./testing/serve.ts";

const BASE = "./e2e/fixtures/gpt2";
const TEMPLATE = "{{ raise_exception('Café: ' ~ messages[0].content) }}";
const fileWith = (contents, name = "own.jinja") => join(folderWith({ [name]: contents }), name);

test("serve renders chats with the file's template, as Windows saves it too", { tags: "large" }, async () => {
  const post = await serve(BASE, "--chat-template", fileWith(`\ufeff${TEMPLATE}\r\n`));
  expect(
    (await post("chat/completions", { messages: [{ role: "user", content: "Hi" }] })).error,
  ).toMatchObject({
    code: "template-failed",
    message: expect.stringContaining("Café: Hi"),
  });
});

test.for([
  ["missing", () => "./no.jinja", "cannot read .*no such file"],
  ["UTF-16", () => fileWith(Buffer.from(`\ufeff${TEMPLATE}`, "utf16le")), "takes a UTF-8 file"],
  ["JSON", () => fileWith(JSON.stringify({ chat_template: TEMPLATE }), "tokenizer_config.json"), "not JSON"],
  ["empty", () => fileWith(""), "is empty"],
])("a file that is %s is refused", async ([, path, message]) => {
  const args = [BASE, "--chat-template", path()];
  await expect(runChat(args)).rejects.toEqual(failure("invalid-option", message));
  await expect(runServe([...args, "--port", "0"])).rejects.toEqual(failure("invalid-option", message));
});
