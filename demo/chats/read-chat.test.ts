import { expect, test } from "vitest";
import { withMessage } from "./chat.ts";
import { readChat } from "./read-chat.ts";
import FORMAT_1 from "./version-1.json";
import FORMAT_2 from "./version-2.json";
import { shownTurns } from "./versions.ts";

test.each([...FORMAT_1.chats, { ...FORMAT_1.chats[1], turns: [] }])(
  "format 1 loses no field: $title",
  (record) => {
    const { turns, version, ...fields } = record;
    const chat = readChat({ ...record, turns: turns.map((turn) => ({ ...turn, unknown: 1 })) });
    expect(chat).toMatchObject(fields);
    const back = shownTurns(chat).map(
      ({ question, answer: { role, id, parentId, text, fault, ...rest } }) => ({
        ...rest,
        question: question.text,
        answer: text,
        error: fault?.text,
      }),
    );
    expect(back).toEqual(turns.map((turn) => ({ ...turn, unknown: 1 })));
  },
);

const [chat] = FORMAT_2.chats;
const [question, answer] = chat.messages;

test.each([
  ["a cycle", withMessage(chat, { ...question, parentId: "c" })],
  ["a missing parent", withMessage(chat, { ...answer, parentId: "gone" })],
  ["an answer to an answer", withMessage(chat, { ...answer, id: "new", parentId: "c" })],
  ["an answer to nothing", withMessage(chat, { ...answer, id: "new", parentId: undefined })],
  ["a question with no answer", withMessage(chat, { ...question, id: "new" })],
  ["an id used twice", { ...chat, messages: [...chat.messages, answer] }],
  ["a text that is none", withMessage(chat, { ...answer, text: {} })],
  ["a fault that is none", withMessage(chat, { ...answer, fault: "Lost" })],
  ["a fault whose detail is none", withMessage(chat, { ...answer, fault: { text: "Lost", detail: {} } })],
  ["a branch that is not there", { ...chat, currentId: "gone" }],
  ["a branch but no messages", { ...chat, messages: [] }],
  ["nothing", null],
])("a record with %s is damaged", (_, record) => {
  expect(readChat(record)).toBeUndefined();
});
