/** What each setting may hold, and how what was typed is read. */

interface NumberRule {
  least: number;
  most?: number;
  isWhole?: boolean;
  /** Completes "Enter …". */
  wanted: string;
}

const between = (least: number, most: number) => ({
  least,
  most,
  wanted: `a number from ${least} to ${most}`,
});
const wholeFrom = (least: number) => ({ least, isWhole: true, wanted: `a whole number, ${least} or more` });

export const NUMBERS = {
  temperature: between(0, 100),
  topP: between(0, 1),
  // Like 0, -1 keeps every token.
  topK: { ...wholeFrom(0), least: -1 },
  minP: between(0, 1),
  repetitionPenalty: between(0.01, 100),
  presencePenalty: between(-2, 2),
  seed: { least: -Infinity, isWhole: true, wanted: "a whole number of up to 15 digits" },
  maxTokens: wholeFrom(1),
  // A template's own tokens would leave a shorter context no room for a reply.
  contextLength: wholeFrom(32),
} satisfies Record<string, NumberRule>;

/** Each setting's values, with their labels. The first is the default. */
export const CHOICES = {
  quantization: { auto: "Automatic", q4: "4 bits", q8: "8 bits", none: "As stored" },
  kernels: { auto: "Fastest", portable: "Portable" },
  pictureDetail: { auto: "Full", low: "Low" },
  theme: { system: "System", light: "Light", dark: "Dark" },
};

export type NumberName = keyof typeof NUMBERS;
export type ChoiceName = keyof typeof CHOICES;

/** An empty field has neither a value nor a fault. */
export interface Reading<Value> {
  value?: Value;
  fault?: string;
}

const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const THOUSANDS = /^[+-]?[1-9]\d{0,2}([,.\s]\d{3})+$/;

/** A comma is a decimal point, as many keyboards have no other, but `4,096` and `4.096` are whole numbers. */
export function readNumber(name: NumberName, typed: string): Reading<number> {
  const { least, most = Infinity, isWhole, wanted }: NumberRule = NUMBERS[name];
  // East Asian keyboards type full-width digits.
  const text = typed.normalize("NFKC").trim();
  if (!text) return {};
  const plain = isWhole && THOUSANDS.test(text) ? text.replace(/[,.\s]/g, "") : text.replace(",", ".");
  const value = Number(plain);
  const isValid =
    DECIMAL.test(plain) && value >= least && value <= most && (!isWhole || Number.isSafeInteger(value));
  return isValid ? { value } : { fault: `Enter ${wanted}.` };
}

/** A stored value that the list lacks counts as the default. */
export function readChoice<Name extends ChoiceName>(name: Name, stored: string) {
  const values = Object.keys(CHOICES[name]);
  return (values.includes(stored) ? stored : values[0]) as keyof (typeof CHOICES)[Name] & string;
}

/** A fault completes "This is …". The engine refuses a keyword that it cannot enforce when a reply starts. */
export function readSchema(typed: string): Reading<Record<string, unknown>> {
  if (!typed.trim()) return {};
  try {
    const value = JSON.parse(typed.trim());
    const isObject = typeof value === "object" && value !== null && !Array.isArray(value);
    return isObject ? { value } : { fault: 'not an object, such as {"type": "string"}.' };
  } catch {
    return { fault: "not JSON. Check its quotes, commas and brackets." };
  }
}
