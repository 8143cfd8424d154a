/** The syntaxes of one tool call, each with a grammar that constrains decoding to it. `read-call.ts` parses them all. */
import type { Json } from "../../fields.ts";
import type { ControlTokens } from "../control-tokens.ts";
import type { Grammar, GrammarBuilder } from "../grammar/index.ts";
import { isPlainKey } from "../grammar/keys.ts";
import { repr } from "../jinja/print.ts";
import { parameterTypes, textPattern } from "./parameter-types.ts";
import { GEMMA_QUOTE } from "./source.ts";

export interface CallGrammarInput {
  g: GrammarBuilder;
  controls: ControlTokens;
  name: string;
  schema: Json;
  /** Names the schema in errors. */
  path: string;
}

export interface CallForm {
  /** How a call of this tool begins, by which one is found that lacks its opening tag. */
  starts?(name: string): string[];
  /** The form has tags of its own, so it is no JSON or code that a model might only be showing. */
  isMarkup?: true;
  grammar(input: CallGrammarInput): Grammar;
  /** Writes a call as text, for templates that leave earlier calls out of the prompt, or refuse some. */
  write?(name: string, values: Json): string;
}

/** `{"name": "weather", "arguments": {"city": "Oslo"}}` */
export const jsonObject = (argumentsKey: string): CallForm => ({
  starts: (name) => [`{"name": "${name}"`, `{"name":"${name}"`],
  grammar: ({ g, name, schema, path }) =>
    g.sequence(`{"name": "${name}", "${argumentsKey}": `, g.object(schema, { name: path }), "}"),
  write: (name, values) => spacedJson({ name, [argumentsKey]: values }),
});

/** `weather(city="Oslo")` */
export const python: CallForm = {
  starts: (name) => [`${name}(`],
  grammar: ({ g, name, schema, path }) => {
    const member = (key: string, value: Grammar) => g.sequence(`${spellKey(key)}=`, value);
    const notation = { true: "True", false: "False", null: "None" };
    return g.sequence(`${name}(`, g.members(schema, { member, separator: ", ", notation, name: path }), ")");
  },
  write: (name, values) => {
    const spell = (value: unknown) =>
      value === null || typeof value === "boolean" ? repr(value) : spacedJson(value);
    const members = Object.entries(values).map(([key, value]) => `${key}=${spell(value)}`);
    return `${name}(${members.join(", ")})`;
  },
};

/** `call:weather{city:<|"|>Oslo<|"|>}` */
export const gemma: CallForm = {
  starts: (name) => [`call:${name}`],
  grammar: ({ g, controls, name, schema, path }) => {
    const notation = { quote: controls.idOf(GEMMA_QUOTE) ?? GEMMA_QUOTE, bareKeys: true };
    return g.sequence(`call:${name}`, g.object(schema, { notation, name: path }));
  },
};

/** `weather[ARGS]{"city": "Oslo"}`. Some of Mistral's models put an id of their own before `[ARGS]`. */
export const ministral: CallForm = {
  starts: (name) => [`${name}[ARGS]`],
  isMarkup: true,
  grammar: ({ g, controls, name, schema, path }) =>
    g.sequence(name, ...controls.parts("[ARGS]"), g.object(schema, { name: path })),
  write: (name, values) => `${name}[ARGS]${spacedJson(values)}`,
};

/** `weather <|constrain|>json<|message|>{"city": "Oslo"}`, which is read with the rest of gpt-oss's channels. */
export const harmony: CallForm = {
  grammar: ({ g, controls, name, schema, path }) =>
    g.sequence(name, ...controls.parts(" <|constrain|>json<|message|>"), g.object(schema, { name: path })),
};

/** `<function=weather>`, `<parameter=city>`, `Oslo`, `</parameter>` and `</function>`, a line each. */
export const xml: CallForm = {
  starts: () => ["<function="],
  isMarkup: true,
  grammar: ({ g, name, schema, path }) => {
    const member = (key: string, value: Grammar) =>
      g.sequence(`<parameter=${spellKey(key)}>\n`, value, "\n</parameter>\n");
    const bareStrings = {
      without: "</parameter>",
      pattern: (key: string) => textPattern(parameterTypes(schema, key)),
    };
    const members = g.members(schema, { member, bareStrings, name: path });
    return g.sequence(`<function=${name}>\n`, members, "</function>");
  },
};

/** JSON with the spacing of Python's `json.dumps`, which models were trained on. */
export function spacedJson(value: unknown): string {
  return JSON.stringify(value, null, 1).replace(/(,?)\n */g, (_, comma) => comma && ", ");
}

/** A key that holds the syntax's own punctuation is quoted. */
function spellKey(key: string): string {
  return isPlainKey(key) ? key : JSON.stringify(key);
}
