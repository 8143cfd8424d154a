/**
 * A vocabulary as a trie of bytes, laid out in the order of a depth-first walk. A mask is then one pass
 * along flat arrays, which jumps over every subtree whose first byte the grammar refuses.
 */

export interface Vocabulary {
  /** The number of logits. */
  size: number;
  /** A control token has no bytes. */
  bytesOf(id: number): Uint8Array;
}

export interface Trie {
  /** For each node: its byte, the bytes before it, the token that ends with it or -1, and the node after its subtree. */
  bytes: Uint8Array;
  depths: Int32Array;
  tokens: Int32Array;
  ends: Int32Array;
  height: number;
}

const tries = new WeakMap<Vocabulary, Trie>();

export function trieOf(vocabulary: Vocabulary): Trie {
  const trie = tries.get(vocabulary) ?? buildTrie(vocabulary);
  tries.set(vocabulary, trie);
  return trie;
}

function buildTrie(vocabulary: Vocabulary): Trie {
  // Strings, with a character for each byte, sort far faster than arrays.
  const spellings = Array.from({ length: vocabulary.size }, (_, id) => ({
    id,
    text: Reflect.apply(String.fromCharCode, null, vocabulary.bytesOf(id)) as string,
  }))
    .filter(({ text }) => text)
    .sort((a, b) => (a.text < b.text ? -1 : 1));

  const bytes: number[] = [];
  const depths: number[] = [];
  const tokens: number[] = [];
  const ends: number[] = [];
  const path: number[] = [];
  let previous = "";
  let height = 0;
  for (const { id, text } of spellings) {
    // Tokens with the same bytes, as byte fallback makes, become siblings.
    let shared = 0;
    while (shared < text.length - 1 && text[shared] === previous[shared]) shared++;
    for (const node of path.splice(shared)) ends[node] = bytes.length;
    for (let depth = shared; depth < text.length; depth++) {
      path.push(bytes.length);
      bytes.push(text.charCodeAt(depth));
      depths.push(depth);
      tokens.push(depth === text.length - 1 ? id : -1);
      ends.push(0);
    }
    previous = text;
    height = Math.max(height, text.length);
  }
  for (const node of path) ends[node] = bytes.length;
  return {
    bytes: new Uint8Array(bytes),
    depths: new Int32Array(depths),
    tokens: new Int32Array(tokens),
    ends: new Int32Array(ends),
    height,
  };
}
