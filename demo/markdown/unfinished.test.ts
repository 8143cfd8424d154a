import temml from "temml";
import { expect, test } from "vitest";
import { closeGroups } from "./unfinished.ts";

test.for([
  String.raw`x = \frac{-b \pm \sqrt{b^2 - 4ac}}{2a}`,
  String.raw`\left( \sum_{i=1}^n \{a_i\} \right)^2`,
  String.raw`\begin{aligned} a &= \text{b c} \\ d &= \begin{pmatrix} 1 & 2 \end{pmatrix} \end{aligned}`,
])("nearly every beginning of %s can be typeset", (tex) => {
  const beginnings = Array.from(tex, (_, length) => closeGroups(tex.slice(0, length + 1)));
  const failed = beginnings.filter((start) => temml.renderToString(start).includes("temml-error"));
  expect(failed.length, failed.join("\n")).toBeLessThanOrEqual(1);
});
