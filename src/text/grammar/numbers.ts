/**
 * JSON numbers within bounds. A bound becomes a string of digits with the point at a fixed place, and the
 * grammar compares with it digit by digit. Parsing never reorders two decimals, so that is exact for doubles.
 */
import type { Grammar, Terms } from "./terms.ts";

/** Enough for every double that JSON.stringify writes without an exponent. */
const WHOLE_DIGITS = 21;
const FRACTION_DIGITS = 22;
/** A double holds any decimal of this many digits exactly enough to tell a multiple. */
const EXACT_DIGITS = 15;
/** Long division has a state for each remainder. */
const MOST_REMAINDERS = 128;
const ZERO = 0x30;
/** The numbers of one grammar share most of their ranges of digits, such as "000" to "999". */
const DIGIT_RANGES = new WeakMap<Terms, Map<string, Grammar>>();

export interface NumberRules {
  /** Both bounds are inclusive, and may be infinite. */
  minimum: number;
  maximum: number;
  isInteger: boolean;
  /** The number is a whole multiple of each, as decimals: 0.07 is one of 0.01. */
  divisors: number[];
}

/** Why `multipleOf` cannot be enforced with this divisor, if it cannot. */
export function divisorObstacle(divisor: number): string | undefined {
  const { digits, exponent } = decimalOf(divisor);
  if (digits <= MOST_REMAINDERS && Math.abs(exponent) < EXACT_DIGITS) return undefined;
  return `it is not a whole number up to ${MOST_REMAINDERS} times a power of ten from 1e-14 to 1e14`;
}

export function jsonNumber(terms: Terms, { minimum, maximum, isInteger, divisors }: NumberRules): Grammar {
  if (minimum > maximum || minimum === Infinity || maximum === -Infinity) return terms.never;
  if (minimum === maximum) {
    // Validators disagree on the multiples that are written with an exponent.
    if (divisors.length > 0 && Math.abs(minimum) >= 10 ** WHOLE_DIGITS) return terms.never;
    const fits = (isInteger ? [1, ...divisors] : divisors).every((divisor) => divides(divisor, minimum));
    return fits ? terms.literal(JSON.stringify(minimum)) : terms.never;
  }
  const placesOf = (divisor: number) => Math.max(0, -decimalOf(divisor).exponent);
  const places = isInteger ? 0 : Math.min(FRACTION_DIGITS, ...divisors.map(placesOf));
  const wholeDigits = divisors.length > 0 ? EXACT_DIGITS - places : WHOLE_DIGITS;
  const largest = places > 0 ? 10 ** wholeDigits : Number.MAX_SAFE_INTEGER;
  const low = -floorScaled(-Math.max(minimum, -largest), places);
  const high = floorScaled(Math.min(maximum, largest), places);
  const magnitudes = (least: bigint, most: bigint) =>
    divisors.reduce(
      (numbers, divisor) => terms.combine("both", numbers, multiples(terms, divisor)),
      magnitudesBetween(terms, least, most, places),
    );
  const decimal = terms.choice([
    magnitudes(greater(low, 0n), high),
    terms.pair(terms.literal("-"), magnitudes(greater(-high, 1n), -low)),
  ]);
  if (places < FRACTION_DIGITS || minimum > -Infinity || maximum < Infinity) return decimal;
  const digits = terms.repeat(terms.oneOf("0123456789"), 1, 2);
  const exponent = terms.sequence(terms.oneOf("eE"), terms.optional(terms.oneOf("+-")), digits);
  return terms.pair(decimal, terms.optional(exponent));
}

const greater = (a: bigint, b: bigint) => (a > b ? a : b);

/** The next double. */
export function justAbove(value: number): number {
  if (value === 0) return Number.MIN_VALUE;
  const bits = new DataView(new ArrayBuffer(8));
  bits.setFloat64(0, value);
  bits.setBigInt64(0, bits.getBigInt64(0) + (value > 0 ? 1n : -1n));
  return bits.getFloat64(0);
}

/** The value's shortest decimal form, as digits * 10 ** exponent. */
function decimalOf(value: number): { digits: bigint; exponent: number } {
  const [whole = "", fraction = "", exponent = ""] = value.toExponential().split(/(?:\.(\d+))?e/);
  return { digits: BigInt(whole + fraction), exponent: Number(exponent) - fraction.length };
}

function divides(divisor: number, value: number): boolean {
  if (Number.isInteger(divisor)) return value % divisor === 0;
  const { digits, exponent } = decimalOf(divisor);
  return decimalOf(value).exponent >= exponent && floorScaled(value, -exponent) % digits === 0n;
}

/** The value's shortest decimal form times 10 ** places, rounded down. */
function floorScaled(value: number, places: number): bigint {
  const { digits, exponent } = decimalOf(value);
  const shift = exponent + places;
  const power = 10n ** BigInt(Math.abs(shift));
  return shift >= 0 ? digits * power : (digits < 0 ? digits - power + 1n : digits) / power;
}

/** Unsigned decimals from `least` to `most`, which count units of the last place. */
function magnitudesBetween(terms: Terms, least: bigint, most: bigint, places: number): Grammar {
  const known = DIGIT_RANGES.get(terms) ?? new Map<string, Grammar>();
  DIGIT_RANGES.set(terms, known);
  /** The digits that remain, between two equally long strings. */
  const between = (low: string, high: string): Grammar => {
    const key = `${places} ${low}${high}`;
    let term = low ? known.get(key) : terms.empty;
    if (term) return term;
    terms.spend(2);
    const [first, last] = [low.charCodeAt(0), high.charCodeAt(0)];
    const [zeros, nines] = ["0".repeat(low.length - 1), "9".repeat(low.length - 1)];
    const digits = (from: number, to: number) =>
      terms.pair(
        terms.range(from, to),
        between(from === first ? low.slice(1) : zeros, to === last ? high.slice(1) : nines),
      );
    term = terms.choice([digits(first, first), digits(first + 1, last - 1), digits(last, last)]);
    if (low.length === places) term = terms.pair(terms.literal("."), term);
    // A fraction may stop early, which implies trailing zeros.
    if (low.length <= places && !/[1-9]/.test(low)) term = terms.optional(term);
    known.set(key, term);
    return term;
  };
  const byLength = Array.from({ length: WHOLE_DIGITS }, (_, index) => {
    const width = index + 1 + places;
    const low = greater(least, index === 0 ? 0n : 10n ** BigInt(width - 1));
    const high = -greater(-most, 1n - 10n ** BigInt(width));
    return low > high ? terms.never : between(`${low}`.padStart(width, "0"), `${high}`.padStart(width, "0"));
  });
  return terms.choice(byLength);
}

/** Long division by the divisor's digits: the state is the remainder so far. It need not check the number's form. */
function multiples(terms: Terms, divisor: number): Grammar {
  const { digits, exponent } = decimalOf(divisor);
  const modulus = Number(digits);
  const places = Math.max(0, -exponent);
  const byDigit = (remainder: number, next: (remainder: number) => Grammar) =>
    Array.from({ length: 10 }, (_, digit) =>
      terms.pair(terms.range(ZERO + digit), next((remainder * 10 + digit) % modulus)),
    );
  /** A number may end where zeros in its remaining places would leave no remainder. */
  const end = (remainder: number, placesLeft: number) =>
    (BigInt(remainder) * 10n ** BigInt(placesLeft)) % digits === 0n ? terms.empty : terms.never;

  let fractions = Array.from({ length: modulus }, (_, remainder) => end(remainder, 0));
  for (let placesLeft = 1; placesLeft <= places; placesLeft++) {
    const later = fractions;
    fractions = later.map((_, remainder) =>
      terms.choice([end(remainder, placesLeft), ...byDigit(remainder, (next) => later[next] ?? terms.never)]),
    );
  }
  const states = fractions.map(() => terms.reference());
  const whole = (remainder: number) =>
    terms.choice([end(remainder, places), states[remainder] ?? terms.never]);
  states.forEach((state, remainder) => {
    const fraction = terms.pair(terms.literal("."), (places > 0 && fractions[remainder]) || terms.never);
    state.target = terms.choice([...byDigit(remainder, whole), fraction]);
  });
  if (exponent <= 0) return whole(0);
  return terms.choice([terms.literal("0"), terms.pair(whole(0), terms.literal("0".repeat(exponent)))]);
}
