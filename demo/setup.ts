/** The first screen: choose a model and load it. Nothing is fetched until the visitor asks. */

import { createEngine, type Engine, type EngineOptions, type LoadProgress } from "shaderlm";
import { find, showError } from "./dom.ts";
import { formatBytes } from "./figures.ts";
import { SUGGESTIONS } from "./suggestions.ts";

const form = find("#load-form", HTMLFormElement);
const source = find("#source", HTMLInputElement);
const models = find("#models", HTMLElement);
const loadButton = find("#load", HTMLButtonElement);
const cancelButton = find("#cancel", HTMLButtonElement);
const progressBar = find("#progress", HTMLProgressElement);
const progressText = find("#progress-text", HTMLElement);
const errorText = find("#load-error", HTMLElement);

export function startSetup(onLoaded: (engine: Engine, name: string) => void): void {
  const query = new URLSearchParams(location.search);
  // A link can set this, so the visitor is always told.
  const hubUrl = query.get("hub") || undefined;
  find("#mirror", HTMLElement).hidden = hubUrl === undefined;
  find("#mirror-url", HTMLElement).textContent = hubUrl ?? "";

  models.append(...SUGGESTIONS.map(modelChoice));
  source.value = query.get("model") ?? SUGGESTIONS[0]?.id ?? "";
  source.addEventListener("input", markChoice);
  markChoice();

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const name = source.value.trim();
    const engine = await load(name, hubUrl);
    if (engine) onLoaded(engine, name);
    else loadButton.focus();
  });
}

function modelChoice({ id, title, remark, downloadBytes }: (typeof SUGGESTIONS)[number]): Node {
  const choice = document.importNode(find("#model-template", HTMLTemplateElement).content, true);
  find("strong", HTMLElement, choice).textContent = title;
  find("small", HTMLElement, choice).textContent = formatBytes(downloadBytes);
  find("span", HTMLElement, choice).textContent = remark;
  const radio = find("input", HTMLInputElement, choice);
  radio.value = id;
  radio.addEventListener("change", () => {
    source.value = id;
  });
  return choice;
}

function markChoice(): void {
  for (const radio of models.querySelectorAll("input")) radio.checked = radio.value === source.value.trim();
}

/** Undefined if the load failed or was cancelled. */
async function load(name: string, hubUrl: string | undefined): Promise<Engine | undefined> {
  const controller = new AbortController();
  cancelButton.onclick = () => controller.abort();
  errorText.hidden = true;
  progressBar.removeAttribute("value");
  progressText.textContent = "Finding the model…";
  setLoading(true);
  cancelButton.focus();
  try {
    return await createEngine(name, {
      hubUrl,
      quantization: find("#quantization", HTMLSelectElement).value as EngineOptions["quantization"],
      kernels: find("#kernels", HTMLSelectElement).value as EngineOptions["kernels"],
      signal: controller.signal,
      onProgress: showProgress,
    });
  } catch (error) {
    if (!controller.signal.aborted) showError(errorText, error);
    return undefined;
  } finally {
    setLoading(false);
  }
}

function setLoading(isLoading: boolean): void {
  find("#load-fields", HTMLFieldSetElement).disabled = isLoading;
  find("#loading", HTMLElement).hidden = !isLoading;
  loadButton.hidden = isLoading;
}

function showProgress({ loadedBytes, totalBytes }: LoadProgress): void {
  progressBar.max = totalBytes;
  progressBar.value = loadedBytes;
  progressText.textContent =
    loadedBytes < totalBytes
      ? `${formatBytes(loadedBytes)} of ${formatBytes(totalBytes)}`
      : "Preparing the GPU…";
}
