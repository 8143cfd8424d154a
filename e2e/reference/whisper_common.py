"""Transcription by transformers, as the references of tiny and of published Whispers record it."""

from pathlib import Path

import numpy as np
import torch
from scipy import signal
from scipy.io import wavfile

SPEECH = Path(__file__).parent.parent / "speech"
FIXTURES, RECORDINGS = SPEECH / "fixtures", SPEECH / "recordings"


def read_wav(path: Path) -> np.ndarray:
    """A 16-bit mono file at 16 kHz, or at 8 kHz, which is upsampled."""
    rate, samples = wavfile.read(path)
    samples = samples / 32768
    if rate == 8000:
        # The library's design of filter. Another changes the audio enough to move a timestamp now and then.
        taps = signal.firwin(121, 7400 / 16000, window=("kaiser", 7), scale=False)[1:-1]
        samples = signal.resample_poly(samples, 2, 1, window=taps)
    return samples.astype(np.float32)


def features_of(extractor, audio: np.ndarray) -> torch.Tensor:
    """As transformers' pipeline does, audio is padded to one window, and never cut."""
    whole = {"truncation": False, "padding": "longest"} if len(audio) > extractor.n_samples else {}
    return extractor(audio, sampling_rate=16000, return_tensors="pt", **whole).input_features


@torch.no_grad()
def transcribe(model, tokenizer, extractor, audio, *, prompt=None, **options) -> dict:
    """Greedy, with timestamps and no fallback."""
    features = features_of(extractor, audio)
    if prompt:
        options["prompt_ids"] = tokenizer.get_prompt_ids(prompt, return_tensors="pt")
    if model.generation_config.is_multilingual:
        options.setdefault("task", "transcribe")
    options |= {"return_timestamps": True, "return_dict_in_generate": True, "output_scores": True}
    result = model.generate(features, **options)

    def window_of(output) -> dict:
        scores = torch.stack(list(output["scores"])).reshape(len(output["scores"]), -1)
        ids = output["sequences"].flatten()
        tokens = ids[-len(scores) :]
        logprobs = scores.log_softmax(-1).gather(1, tokens[:, None])
        return {"prompt": ids[: -len(scores)].tolist(), "logprob": logprobs.mean().item()}

    end = model.generation_config.eos_token_id
    segments = []
    for segment in result["segments"][0]:
        text = tokenizer.decode(
            [token for token in segment["tokens"].tolist() if token < end], clean_up_tokenization_spaces=False
        )
        times = {key: round(float(segment[key]), 2) for key in ("start", "end")}
        segments.append(
            times | {"text": text, "avg_logprob": round(window_of(segment["result"])["logprob"], 4)}
        )
    prompt_ids = window_of(result["segments"][0][0]["result"])["prompt"]
    return {"prompt": tokenizer.convert_ids_to_tokens(prompt_ids), "segments": segments}
