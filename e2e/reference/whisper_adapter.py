"""Writes e2e/speech/fixtures/adapter/: a LoRA of the tiny multilingual Whisper, and what PEFT hears with it.

    python e2e/reference/whisper_adapter.py

It changes the embedding, which PEFT then no longer shares with the head.
"""

import json

import torch
from peft import LoraConfig, get_peft_model
from transformers import WhisperForConditionalGeneration, WhisperProcessor
from whisper_common import FIXTURES, RECORDINGS, read_wav, transcribe

torch.manual_seed(0)
base, folder = FIXTURES / "multilingual", FIXTURES / "adapter"
model = WhisperForConditionalGeneration.from_pretrained(base, dtype=torch.float32)
model.name_or_path = "tiny/whisper"
config = LoraConfig(r=4, target_modules=["q_proj", "v_proj", "embed_tokens"], task_type="SEQ_2_SEQ_LM")
adapted = get_peft_model(model, config).eval()
for name, weight in adapted.named_parameters():
    if "lora_" in name:
        weight.data.normal_(0, 0.16 if "embedding" in name else 0.04)
adapted.save_pretrained(folder, save_embedding_layers=False)
(folder / "README.md").unlink()
processor = WhisperProcessor.from_pretrained(base)
audio = read_wav(RECORDINGS / "austen-0880.wav")
heard = transcribe(adapted.base_model.model, processor.tokenizer, processor.feature_extractor, audio)
(folder / "reference.json").write_text(json.dumps(heard, ensure_ascii=False) + "\n")
