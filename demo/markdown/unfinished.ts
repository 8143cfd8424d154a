/** Closes the groups of a formula that is still being written, so that what has come can be typeset. */

const MARK = /\\(?:begin|end)\{[^{}]*\}|\\[a-zA-Z]+|\\.|[{}]/g;
/** A command whose name may not be whole, a script with no argument yet, or half of a closing `$$`. */
const CUT_SHORT = /\\(?:begin|end)\{[^{}]*$|(?<!\\)\\[a-zA-Z]*$|[_^$]$/;

export function closeGroups(unfinished: string): string {
  const tex = unfinished.replace(CUT_SHORT, "");
  const closers: string[] = [];
  for (const [mark] of tex.matchAll(MARK)) {
    if (mark === "{") closers.push("}");
    else if (mark === "\\left") closers.push("\\right.");
    else if (mark.startsWith("\\begin{")) closers.push(mark.replace("begin", "end"));
    else if (mark === "}" || mark === "\\right" || mark.startsWith("\\end{")) closers.pop();
  }
  // The empty group stands in for an argument that has yet to come, such as a denominator.
  return [tex, ...closers.reverse(), ""].join("{}");
}
