/** A classifier's labels, and how its logits become their probabilities, as in transformers' pipeline. */
import { LIMITS } from "../../../models/blocks/limits.ts";
import { type Fields, rule } from "../../fields.ts";

export interface Labels {
  readonly count: number;
  describe(logits: Float32Array): { label: string; probs: number[] };
}

const aLabel = rule<string | number>("a string or a number", (value) =>
  ["string", "number"].includes(typeof value),
);

const sigmoids = (logits: number[]) => logits.map((logit) => 1 / (1 + Math.exp(-logit)));

function softmax(logits: number[], peak: number): number[] {
  const weights = logits.map((logit) => Math.exp(logit - peak));
  const total = weights.reduce((sum, weight) => sum + weight);
  return weights.map((weight) => weight / total);
}

const PROBLEMS = {
  single_label_classification: softmax,
  multi_label_classification: sigmoids,
  regression: (logits: number[]) => logits,
};

export function readLabels(config: Fields): Labels {
  const names = config.section("id2label");
  const count = names.keys.length || config.withDefaults({ num_labels: 2 }).count("num_labels", LIMITS.width);
  const labels = Array.from({ length: count }, (_, id) =>
    names.isEmpty ? `LABEL_${id}` : String(names.required(`${id}`, aLabel)),
  );
  const stated = config.has("problem_type") ? config.choice("problem_type", PROBLEMS) : softmax;
  const toProbabilities = stated === softmax && count === 1 ? sigmoids : stated;
  return {
    count,
    describe(logits) {
      const peak = logits.reduce((most, logit) => Math.max(most, logit));
      return { label: labels[logits.indexOf(peak)] as string, probs: toProbabilities([...logits], peak) };
    },
  };
}
