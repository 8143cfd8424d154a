import { expect, test } from "vitest";
import { toSrt, toVtt } from "./subtitles.ts";

const CUES = [
  { start: 0, end: 1.14, text: " Hello." },
  { start: 3599.98, end: 3723.5, text: " <b>A</b> & B\r\n\r\n2\n0:01 ---> 0:02" },
];

test("SubRip numbers its cues, and their text cannot start another", () => {
  expect(toSrt(CUES)).toBe(
    "1\n00:00:00,000 --> 00:00:01,140\nHello.\n\n2\n00:59:59,980 --> 01:02:03,500\n<b>A</b> & B 2 0:01 -> 0:02\n\n",
  );
  expect(toSrt([])).toBe("");
});

test("WebVTT escapes its text", () => {
  expect(toVtt(CUES)).toBe(
    "WEBVTT\n\n00:00:00.000 --> 00:00:01.140\nHello.\n\n00:59:59.980 --> 01:02:03.500\n&lt;b&gt;A&lt;/b&gt; &amp; B 2 0:01 ---&gt; 0:02\n\n",
  );
  expect(toVtt([])).toBe("WEBVTT\n\n");
});
