import { expect, test } from "vitest";
import { dateGroupOf } from "./date-group.ts";

test.each([
  ["2027-01-05T12:00", "Today"],
  ["2027-01-02T00:00", "Today"],
  ["2027-01-01T23:59", "Yesterday"],
  ["2026-12-31T23:59", "Previous 7 days"],
  ["2026-12-25T23:59", "Previous 30 days"],
  ["2026-12-02T23:59", "December 2026"],
  ["never", "No date"],
])("just after midnight on 2 January, %s is under “%s”", (time, group) => {
  expect(dateGroupOf(Date.parse(time), new Date("2027-01-02T00:01"))).toBe(group);
});
