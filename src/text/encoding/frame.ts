/** The post-processors of tokenizer.json, which put special tokens around a text or a pair of texts. */
import type { Json } from "../../fields.ts";
import { buildStep } from "./steps.ts";

/** Special tokens with their token types. An entry without an id marks where a text goes. */
export type Frame = readonly { readonly id: number | undefined; readonly type: number }[];

type Piece = Partial<Record<"SpecialToken" | "Sequence", { id: string; type_id: number }>>;

export function frameOf(
  processor: unknown,
  textCount: 1 | 2,
  idOf: (token: string) => number | undefined,
): Frame {
  const place = (type: number, id?: number) => ({ id, type });
  const forPair = (...places: Frame) => (textCount === 2 ? places : []);
  const ends = ({ cls, sep }: Json) => [cls, sep].map((token) => (token as [string, number])[1]);
  const build = (config: Json): Frame | undefined =>
    buildStep<Frame | undefined>(
      {
        ByteLevel: () => undefined,
        Sequence: ({ processors }) => (processors as Json[]).map(build).find(Boolean),
        BertProcessing() {
          const [cls, sep] = ends(config);
          return [place(0, cls), place(0), place(0, sep), ...forPair(place(1), place(1, sep))];
        },
        RobertaProcessing() {
          const [cls, sep] = ends(config);
          return [place(0, cls), place(0), place(0, sep), ...forPair(place(0, sep), place(0), place(0, sep))];
        },
        TemplateProcessing: ({ single, pair, special_tokens }) =>
          ((textCount === 2 ? pair : single) as Piece[] | undefined)?.flatMap(
            ({ SpecialToken, Sequence }) => {
              if (!SpecialToken) return place(Sequence?.type_id ?? 0);
              const ids: unknown[] = Object(special_tokens)[SpecialToken.id]?.ids ?? [idOf(SpecialToken.id)];
              return ids.filter((id) => typeof id === "number").map((id) => place(SpecialToken.type_id, id));
            },
          ),
      },
      config,
    );
  return (processor ? build(processor as Json) : undefined) ?? [place(0), ...forPair(place(1))];
}
