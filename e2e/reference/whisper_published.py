"""Writes e2e/speech/fixtures/published.json: what transformers hears with published Whispers.

    python e2e/reference/whisper_published.py FOLDER_OF_MODELS FOLDER_OF_PROMPTS

Both folders are in the tests' cache, where `npm run bench:speech-accuracy` puts them. A recording whose name
starts with a language is a telephone prompt: see e2e/speech/recordings/CREDITS.md.
"""

import json
import sys
from pathlib import Path

import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor
from whisper_common import FIXTURES, RECORDINGS, read_wav, transcribe

MODELS, PROMPTS = map(Path, sys.argv[1:])
BOOK = [path.stem for path in sorted(RECORDINGS.glob("austen-*.wav"))]
# All English prompts of over eight seconds.
TELEPHONE = [
    f"en/{path.stem}" for path in sorted(PROMPTS.glob("en/*.wav")) if path.stat().st_size > 8 * 16000
]
FOREIGN = [("fr/vm-intro", {}), ("es/vm-intro", {"task": "translate", "language": "es"})]
PROMPTED = [("austen-0870", {"prompt": "Mister John Dashwoode, of Norland.", "language": "en"})]
ENGLISH = [(name, {}) for name in BOOK + TELEPHONE]
CASES = {
    "whisper-tiny": ENGLISH + FOREIGN + PROMPTED,
    "whisper-base": ENGLISH + FOREIGN + PROMPTED,
    "whisper-tiny.en": [("austen-0870", {}), ("en/demo-congrats", {})],
    "whisper-small": ENGLISH + FOREIGN,
    "whisper-large-v3-turbo": [("austen-0870", {}), ("fr/vm-intro", {})],
}

references = {}
for name, cases in CASES.items():
    folder = MODELS / "openai" / name
    model = WhisperForConditionalGeneration.from_pretrained(folder, dtype=torch.float32)
    processor = WhisperProcessor.from_pretrained(folder)
    references[f"openai/{name}"] = []
    for recording, options in cases:
        audio = read_wav((PROMPTS if "/" in recording else RECORDINGS) / f"{recording}.wav")
        heard = transcribe(model, processor.tokenizer, processor.feature_extractor, audio, **options)
        references[f"openai/{name}"].append({"recording": recording, "options": options} | heard)
    (FIXTURES / "published.json").write_text(json.dumps(references, ensure_ascii=False) + "\n")
