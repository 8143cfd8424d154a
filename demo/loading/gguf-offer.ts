/** The GGUF files that the last inspection found in a repository or a folder. */

import { signal } from "@preact/signals";
import type { GgufFile, ModelInspection } from "shaderlm";
import { type Choice, hubModelOf } from "./choice.ts";

interface GgufOffer {
  /** What was inspected. */
  origin: Choice;
  /** Whether `origin` loads safetensors weights that lie beside the files. */
  hasSafetensors: boolean;
  files: (GgufFile & { choice: Choice })[];
}

const offer = signal<GgufOffer>();

/** The offer that `choice` belongs to, as its origin or as one of its files. */
export function offerFor(choice: Choice): GgufOffer | undefined {
  const { origin, files = [] } = offer.value ?? {};
  return [origin, ...files.map((file) => file.choice)].some((each) => isSame(each, choice))
    ? offer.value
    : undefined;
}

export function offeredFile(choice: Choice): GgufOffer["files"][number] | undefined {
  const files = offerFor(choice)?.files;
  if (isSame(offer.value?.origin, choice)) return files?.find(({ chosen }) => chosen);
  return files?.find((file) => isSame(file.choice, choice));
}

export function noteOffer(origin: Choice, { supported, ggufFiles }: ModelInspection): void {
  if (offerFor(origin) && !isSame(offer.value?.origin, origin)) return;
  offer.value = ggufFiles && {
    origin,
    hasSafetensors: supported && !ggufFiles.some(({ chosen }) => chosen),
    files: ggufFiles.map((file) => {
      const { source, tag } = file;
      return {
        ...file,
        choice: { ...origin, tag, ...(typeof source === "string" ? { name: source } : { files: source }) },
      };
    }),
  };
}

/** Adds the tag of the GGUF file that inspection chose. A link to another host already names its file. */
export function withTag(choice: Choice): Choice {
  const tag = choice.files || hubModelOf(choice) ? offeredFile(choice)?.tag : undefined;
  return tag === choice.tag ? choice : { ...choice, tag };
}

function isSame(a: Choice | undefined, b: Choice): boolean {
  return a?.name === b.name && a.files === b.files && a.revision === b.revision && a.hubUrl === b.hubUrl;
}
