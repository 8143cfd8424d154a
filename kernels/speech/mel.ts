/** From a window of samples at 16 kHz to the rows of Whisper's encoder. */
import { float } from "../../src/gpu/compose.ts";
import type { Launch } from "../launch.ts";
import { type Resource, state } from "../resources.ts";
import source from "./mel.wgsl?raw";

/** The samples of a frame, and those from one frame to the next. */
export const FRAME_SAMPLES = 400;
export const HOP_SAMPLES = 160;
/** The log10 of the least power. */
export const SILENCE = -10;

const FREQUENCIES = FRAME_SAMPLES / 2 + 1;
const HIGHEST_HZ = 8000;

export interface MelKernel {
  /** A step's tokens are frames. */
  readonly launch: Launch;
  readonly buffers: Readonly<Record<"window" | "samples" | "tables" | "peak" | "output", Resource>>;
  /** The contents of `buffers.tables`. */
  tables(): Float32Array<ArrayBuffer>;
}

/** The samples that these frames read. */
export const samplesUnder = (frames: number): number => (frames - 1) * HOP_SAMPLES + FRAME_SAMPLES;

export function melKernel({ frames, bands }: { frames: number; bands: number }, output: Resource): MelKernel {
  const buffers = {
    window: state("mel window", 16),
    samples: state("samples", 4 * samplesUnder(frames)),
    tables: state("mel tables", 8 * Math.ceil(FRAME_SAMPLES + (FREQUENCIES * bands) / 2)),
    peak: state("mel peak", 4),
    output,
  };
  const constants = {
    THREADS: 128,
    POINTS: FRAME_SAMPLES,
    HOP: HOP_SAMPLES,
    FREQUENCIES,
    BANDS: bands,
    SILENCE: float(SILENCE),
  };
  return {
    launch: {
      name: `mel ${bands}`,
      shader: { fragments: [source], constants },
      bindings: buffers,
      grid: ({ tokens }) => [tokens],
    },
    buffers,
    tables() {
      const angles = Array.from({ length: FRAME_SAMPLES }, (_, i) => (2 * Math.PI * i) / FRAME_SAMPLES);
      const turns = angles.flatMap((angle) => [Math.cos(angle), Math.sin(angle)]);
      return Float32Array.from([turns, ...melFilters(bands)].flat());
    },
  };
}

/** Slaney's mel scale is linear up to 1 kHz, which is 15 mels, and from there on takes 27 mels for a factor of 6.4. */
const toHertz = (mels: number) => (mels < 15 ? (1000 * mels) / 15 : 1000 * 6.4 ** ((mels - 15) / 27));
const HIGHEST_MELS = 15 + (27 * Math.log(HIGHEST_HZ / 1000)) / Math.log(6.4);

/** [frequency][band]: triangles of equal area, each from the peak of one neighbour to that of the other. */
function melFilters(bands: number): number[][] {
  const corner = (index: number) => toHertz((HIGHEST_MELS * index) / (bands + 1));
  return Array.from({ length: FREQUENCIES }, (_, frequency) => {
    const hertz = (HIGHEST_HZ * frequency) / (FREQUENCIES - 1);
    return Array.from({ length: bands }, (_, band) => {
      const [low, middle, high] = [corner(band), corner(band + 1), corner(band + 2)];
      const height = Math.min((hertz - low) / (middle - low), (high - hertz) / (high - middle));
      return (2 * Math.max(height, 0)) / (high - low);
    });
  });
}
