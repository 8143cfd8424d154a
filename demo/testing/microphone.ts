/** Plays a recording as Chromium's microphone, and drives dictation. */

import { join } from "node:path";
import { button, waitFor } from "./site.ts";

/** Three seconds of "he was not an ill disposed young man". */
const RECORDING = join(import.meta.dirname, "../../e2e/speech/recordings/austen-0880.wav");

/** The recording plays once, each time that the microphone opens. */
export const MICROPHONE_FLAGS = [
  "--use-fake-device-for-media-stream",
  `--use-file-for-fake-audio-capture=${RECORDING}%noloop`,
];

export const panelOf = (page) => page.getByRole("region", { name: "Dictation" });

/** Waits until this much has been recorded. */
export async function speak(page, ms = 400) {
  await waitFor(page, button(page, "Stop listening"));
  await page.waitForTimeout(ms);
}
