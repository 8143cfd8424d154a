/** SHA-256 (FIPS 180-4) in parts, which WebCrypto lacks. A page fetches this only when it checks a download. */
import type { StreamingHash } from "./sha256.ts";

const BLOCK_BYTES = 64;
const ROUNDS = 64;

const PRIMES: number[] = [];
for (let n = 2; PRIMES.length < ROUNDS; n++) if (PRIMES.every((prime) => n % prime > 0)) PRIMES.push(n);

/** The first 32 bits of the fraction of each prime's root. None is so near a step that rounding could change it. */
const rootFractions = (root: (x: number) => number) =>
  Int32Array.from(PRIMES, (prime) => (root(prime) % 1) * 2 ** 32);
const ROUND_CONSTANTS = rootFractions(Math.cbrt);

/** Of the block that is being hashed. */
const schedule = new Int32Array(ROUNDS);

const rotate = (word: number, bits: number) => (word >>> bits) | (word << (32 - bits));

export function createSha256(): StreamingHash {
  const state = rootFractions(Math.sqrt).slice(0, 8);
  /** The bytes after the last whole block. */
  const rest = new Uint8Array(BLOCK_BYTES);
  let length = 0;

  function update(bytes: Uint8Array): void {
    const filled = length % BLOCK_BYTES;
    const head = bytes.subarray(0, BLOCK_BYTES - filled);
    length += bytes.length;
    rest.set(head, filled);
    if (filled + head.length < BLOCK_BYTES) return;
    compress(state, rest);
    const end = bytes.length - (length % BLOCK_BYTES);
    compress(state, bytes.subarray(head.length, end));
    rest.set(bytes.subarray(end));
  }

  function digest(): Uint8Array {
    // A one bit, zeros, and the length in bits, to the end of a block.
    const padding = new DataView(new ArrayBuffer(8 + BLOCK_BYTES - ((length + 8) % BLOCK_BYTES)));
    padding.setUint8(0, 0x80);
    padding.setBigUint64(padding.byteLength - 8, 8n * BigInt(length));
    update(new Uint8Array(padding.buffer));
    return new Uint8Array(32).map((_, index) => (state[index >> 2] as number) >>> (24 - 8 * (index % 4)));
  }
  return { update, digest };
}

function compress(state: Int32Array, blocks: Uint8Array): void {
  const view = new DataView(blocks.buffer, blocks.byteOffset, blocks.length);
  for (let start = 0; start < blocks.length; start += BLOCK_BYTES) {
    for (let i = 0; i < 16; i++) schedule[i] = view.getInt32(start + 4 * i);
    for (let i = 16; i < ROUNDS; i++) {
      const far = schedule[i - 15] as number;
      const near = schedule[i - 2] as number;
      const sigma0 = rotate(far, 7) ^ rotate(far, 18) ^ (far >>> 3);
      const sigma1 = rotate(near, 17) ^ rotate(near, 19) ^ (near >>> 10);
      schedule[i] = ((schedule[i - 16] as number) + sigma0 + (schedule[i - 7] as number) + sigma1) | 0;
    }
    runRounds(state);
  }
}

function runRounds(state: Int32Array): void {
  let a = state[0] as number;
  let b = state[1] as number;
  let c = state[2] as number;
  let d = state[3] as number;
  let e = state[4] as number;
  let f = state[5] as number;
  let g = state[6] as number;
  let h = state[7] as number;
  for (let i = 0; i < ROUNDS; i++) {
    const sum0 = rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22);
    const sum1 = rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25);
    const majority = (a & b) | (c & (a | b));
    const mixed =
      (h + sum1 + (g ^ (e & (f ^ g))) + (ROUND_CONSTANTS[i] as number) + (schedule[i] as number)) | 0;
    h = g;
    g = f;
    f = e;
    e = (d + mixed) | 0;
    d = c;
    c = b;
    b = a;
    a = (mixed + sum0 + majority) | 0;
  }
  state[0] = ((state[0] as number) + a) | 0;
  state[1] = ((state[1] as number) + b) | 0;
  state[2] = ((state[2] as number) + c) | 0;
  state[3] = ((state[3] as number) + d) | 0;
  state[4] = ((state[4] as number) + e) | 0;
  state[5] = ((state[5] as number) + f) | 0;
  state[6] = ((state[6] as number) + g) | 0;
  state[7] = ((state[7] as number) + h) | 0;
}
