const NUMBERS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"];

/** Case and punctuation do not count, "Mr." is "mister", and a number is its digits, each spelt out. */
function wordsOf(text: string): string[] {
  const spelt = text
    .toLowerCase()
    .replace(/\bmr\b/g, "mister")
    .replace(/\d/g, (digit) => ` ${NUMBERS[Number(digit)]} `);
  return spelt.match(/[\p{L}']+/gu) ?? [];
}

/** The fewest substitutions, insertions and deletions that turn what was said into what was heard. */
export function wordErrors(said: string, heard: string): { errors: number; words: number } {
  const [reference, hypothesis] = [wordsOf(said), wordsOf(heard)];
  let above = Array.from({ length: hypothesis.length + 1 }, (_, index) => index);
  for (const [index, word] of reference.entries()) {
    const row = [index + 1];
    for (const [at, other] of hypothesis.entries()) {
      const [diagonal = 0, up = 0] = above.slice(at, at + 2);
      row.push(Math.min(diagonal + Number(word !== other), up + 1, (row[at] as number) + 1));
    }
    above = row;
  }
  return { errors: above.at(-1) as number, words: reference.length };
}
