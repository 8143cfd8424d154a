"""speech_baseline.py FOLDER: the window that `npm run bench:speech` times, with transformers in float16."""

import argparse
import statistics
import time
import wave
from pathlib import Path

import numpy as np
import torch
import transformers

RECORDINGS = Path(__file__).parents[2] / "e2e/speech/recordings"
# speech-page.ts has the same.
CLIPS = ["0870", "0880", "0890", "0920", "0930", "0880"]
SAMPLE_RATE = 16_000
WINDOW_SECONDS = 30
WARM_UP_SECONDS = 2


def read_window():
    frames = b""
    for clip in CLIPS:
        with wave.open(str(RECORDINGS / f"austen-{clip}.wav")) as file:
            frames += file.readframes(file.getnframes())
    speech = np.frombuffer(frames, "<i2").astype(np.float32) / 32768
    return np.pad(speech, (0, WINDOW_SECONDS * SAMPLE_RATE - len(speech)))


@torch.inference_mode()
def transcribe(model, processor, samples, language):
    """Returns the milliseconds from the samples to the text, the tokens, the windows and the text."""
    start = time.perf_counter()
    features = processor.feature_extractor(
        samples, sampling_rate=SAMPLE_RATE, return_tensors="pt", device=model.device.type
    ).input_features.to(model.device, model.dtype)
    output = model.generate(features, language=language, return_timestamps=True, return_segments=True)
    # This waits for the GPU.
    ids = output["sequences"][0].tolist()
    text = processor.tokenizer.decode(ids, skip_special_tokens=True)
    milliseconds = 1000 * (time.perf_counter() - start)
    # The segments of a window share its result.
    windows = len({id(segment["result"]) for segment in output["segments"][0]})
    return milliseconds, len(ids), windows, text.strip()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--runs", type=int, default=21)
    options = parser.parse_args()

    transformers.logging.set_verbosity_error()
    has_gpu = torch.cuda.is_available()
    processor = transformers.AutoProcessor.from_pretrained(options.folder)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(options.folder)
    model = model.to("cuda", torch.float16) if has_gpu else model.float()
    device = torch.cuda.get_device_name() if has_gpu else "the CPU"
    print(f"transformers {transformers.__version__} on {device}: {model.dtype}\n")
    print("| Language | Median ms | Fastest | Slowest | Tokens | Windows | Text |\n" + "|---" * 7 + "|")

    samples = read_window()
    # To detect the language, transformers runs the encoder once more.
    for language in [None, "en"] if model.generation_config.is_multilingual else [None]:
        transcribe(model, processor, samples, language)
        warm = time.perf_counter() + WARM_UP_SECONDS
        while has_gpu and time.perf_counter() < warm:
            transcribe(model, processor, samples, language)
        runs = [transcribe(model, processor, samples, language) for _ in range(options.runs)]
        times = [run[0] for run in runs]
        figures = " | ".join(f"{pick(times):.1f}" for pick in (statistics.median, min, max))
        _, tokens, windows, text = runs[-1]
        print(f"| {language or 'Not given'} | {figures} | {tokens} | {windows} | {text} |", flush=True)


if __name__ == "__main__":
    main()
