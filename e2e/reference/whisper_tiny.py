"""Writes two tiny Whispers into e2e/speech/fixtures/, with what transformers makes of them.

    python e2e/reference/whisper_tiny.py

Their windows last three seconds. `english` has random weights and large-v3-turbo's proportions. Random
weights are never sure of a token, so every window would fall back to sampling. `multilingual` is therefore
trained to recite a script for a few recordings, which exercises each rule of transcription.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from tiny import randomize
from tokenizers import pre_tokenizers
from transformers import (
    GenerationConfig,
    WhisperConfig,
    WhisperFeatureExtractor,
    WhisperForConditionalGeneration,
    WhisperTimeStampLogitsProcessor,
    WhisperTokenizer,
)
from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE
from whisper_common import FIXTURES, RECORDINGS, features_of, read_wav, transcribe

SECONDS, POSITIONS, CONTEXT = 3, 150, 96
CONTROLS = (
    "endoftext startoftranscript en de fr translate transcribe startoflm startofprev nospeech notimestamps"
)
SIZES = {
    "d_model": 64,
    "encoder_layers": 2,
    "encoder_attention_heads": 4,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 64,
    "decoder_ffn_dim": 128,
    "max_source_positions": POSITIONS,
    "max_target_positions": CONTEXT,
}
LONG, SHORT, LOOPING = (read_wav(RECORDINGS / f"austen-{name}.wav") for name in ("0870", "0880", "0930"))
LOOPING = LOOPING[: SECONDS * 16000]
EN, DE = "<|en|><|transcribe|>", "<|de|><|transcribe|>"
START = "<|startoftranscript|>"
# Audio, the window's first frame, and its tokens. Repeats make a row likelier.
SCRIPT = [
    # The last segment is cut off, and heard again. The next window has one segment, and the last is short.
    (LONG, 0, f"{START}{EN}<|0.20|> And Mr.<|1.20|><|1.20|> Dashwood<|2.40|><|2.40|> had"),
    (LONG, 240, f"{START}{EN}<|0.10|> had leisure<|2.80|>"),
    (LONG, 540, f"{START}{EN}<|0.00|> to do<|0.80|><|0.90|> for them.<|1.60|>"),
    *[(SHORT, 0, f"{START}{DE}<|0.00|> Er war<|1.00|><|1.20|> <übel>\n\n& --> so.<|2.80|>")] * 2,
    (SHORT, 0, f"{START}<|de|><|translate|><|0.00|> He was not.<|2.80|>"),
    (SHORT, 0, f"{START}{EN}<|0.00|> Ill disposed.<|2.60|>"),
    (SHORT, 0, f"<|startofprev|> Jane{START}{DE}<|0.00|> Jane war.<|2.80|>"),
    *[(LOOPING, 0, f"{START}{EN}<|0.00|>{' la' * 28}<|2.00|>")] * 4,
    *[(LOOPING, 0, f"{START}{EN}<|0.00|> He might.<|2.00|>")] * 3,
]
CASES = {
    "long": (LONG, {}),
    "detected": (SHORT, {}),
    "english": (SHORT, {"language": "en"}),
    "translated": (SHORT, {"task": "translate"}),
    "prompted": (SHORT, {"prompt": "Jane"}),
    "looping": (LOOPING, {}),
}


def make(folder: Path, *, multilingual: bool, **sizes):
    shutil.rmtree(folder, ignore_errors=True)
    vocabulary = {byte: index for index, byte in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    controls = [f"<|{name}|>" for name in CONTROLS.split()]
    tokenizer = WhisperTokenizer(
        vocab=vocabulary, merges=[], pad_token=controls[0], extra_special_tokens=controls[1:]
    )
    tokenizer.add_tokens([f"<|{step / 50:.2f}|>" for step in range(POSITIONS + 1)])
    ids = dict(zip(CONTROLS.split(), tokenizer.convert_tokens_to_ids(controls), strict=True))
    ends = dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"), ids["endoftext"])
    tokens = ends | {
        "decoder_start_token_id": ids["startoftranscript"],
        "begin_suppress_tokens": [ids["endoftext"]],
    }
    model = WhisperForConditionalGeneration(
        WhisperConfig(vocab_size=len(tokenizer), **SIZES, **sizes, **tokens)
    )
    with torch.no_grad():
        randomize(
            model, {"conv1.weight": (0, 0.1), "conv2.weight": (0, 0.1), "embed_positions.weight": (0, 0.5)}
        )
    languages = {
        "lang_to_id": {f"<|{code}|>": ids[code] for code in ("en", "de", "fr")},
        "task_to_id": {task: ids[task] for task in ("translate", "transcribe")},
    }
    model.generation_config = GenerationConfig(
        **tokens,
        **(languages if multilingual else {}),
        is_multilingual=multilingual,
        no_timestamps_token_id=ids["notimestamps"],
        prev_sot_token_id=ids["startofprev"],
        max_initial_timestamp_index=25,
        max_length=CONTEXT,
        suppress_tokens=[1, 2, 7, *(ids[name] for name in CONTROLS.split()[1:-1])],
    )
    extractor = WhisperFeatureExtractor(feature_size=model.config.num_mel_bins, chunk_length=SECONDS)
    tokenizer.save_pretrained(folder)
    extractor.save_pretrained(folder)
    return model, tokenizer, extractor


def train(model, tokenizer, extractor) -> None:
    """Faint noise is added, so that a resampled recording is recited too. Loud noise gets babble."""
    random = np.random.default_rng(0)

    def window(audio, seek):
        noisy = random.uniform(0.5, 1.2) * audio + random.normal(0, 10 ** random.uniform(-6, -3), len(audio))
        frames = features_of(extractor, noisy.astype(np.float32))[0, :, seek : seek + 2 * POSITIONS]
        return torch.nn.functional.pad(frames, (0, 2 * POSITIONS - frames.shape[-1]))

    steps = 500
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=steps)
    for _ in range(steps):
        babble = "".join(random.choice(list("abcdefghijklmnopqrstuvwxyz"), 12))
        noise = random.normal(0, 0.05, SECONDS * 16000)
        rows = [
            *SCRIPT,
            *[(noise, 0, f"{START}<|nospeech|>")] * 3,
            (noise, 0, f"{START}{EN}<|0.00|>{babble}<|1.00|>"),
        ]
        texts = [f"{text}<|endoftext|>" for _, _, text in rows]
        batch = tokenizer(texts, add_special_tokens=False, padding=True, return_tensors="pt")
        labels = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)[:, 1:]
        distinct = {(id(audio), seek): (audio, seek) for audio, seek, _ in rows}
        windows = {
            key: model.model.encoder(window(*each)[None]).last_hidden_state for key, each in distinct.items()
        }
        encoded = torch.cat([windows[id(audio), seek] for audio, seek, _ in rows])
        logits = model(encoder_outputs=(encoded,), decoder_input_ids=batch.input_ids[:, :-1]).logits
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits.transpose(1, 2), labels).backward()
        optimizer.step()
        schedule.step()


@torch.no_grad()
def record(folder: Path, model, tokenizer, extractor, cases: dict) -> None:
    """Keeps every seventh frame of the long recording, and logits over its first window."""
    model.half().save_pretrained(folder)
    model.float().eval()
    features = features_of(extractor, LONG)
    first = features[..., : 2 * POSITIONS]
    ids = torch.randint(model.config.vocab_size, (1, 80))
    logits = model(input_features=first, decoder_input_ids=ids).logits[0]
    positions = [0, 2, 64, 79]
    tensors = {"frames": features[0].T[::7], "short frames": features_of(extractor, SHORT[:20001])[0].T[::7]}
    tensors["logits"] = logits[positions]
    save_file(
        {name: tensor.contiguous() for name, tensor in tensors.items()}, folder / "reference.safetensors"
    )
    reference = {"ids": ids[0].tolist(), "positions": positions}
    reference["cases"] = {
        name: transcribe(model, tokenizer, extractor, audio, **options)
        for name, (audio, options) in cases.items()
    }
    (folder / "reference.json").write_text(json.dumps(reference, ensure_ascii=False) + "\n")


def walk_rules(config: GenerationConfig, vocabulary: int, walk: int) -> list[dict]:
    """A transcript of allowed tokens, with the runs of tokens that transformers allows before each.

    kernels/speech/timestamps.test.ts makes the same logits, which favour text and timestamps in turn.
    """
    rules, ids, steps = WhisperTimeStampLogitsProcessor(config, begin_index=walk + 1), [0] * (walk + 1), []
    for step in range(24):
        tokens = torch.arange(vocabulary, dtype=torch.float64)
        logits = torch.sin(tokens * (step + walk + 1)) + (tokens < rules.timestamp_begin) * (
            2 + (step + walk) % 5
        )
        logits[config.suppress_tokens] = -torch.inf
        allowed = rules(torch.tensor([ids]), logits[None])[0].isfinite()
        edges = (
            torch.diff(allowed, prepend=torch.tensor([False]), append=torch.tensor([False]))
            .nonzero()
            .flatten()
        )
        choices = allowed.nonzero().flatten()
        times = choices[choices >= rules.timestamp_begin][:30]
        choices = times if len(times) > 0 and torch.rand(1) < 0.4 else choices[: max(len(choices) // 3, 1)]
        ids.append(choices[torch.randint(len(choices), ())].item())
        steps.append({"edges": edges.tolist(), "token": ids[-1]})
    return steps


if __name__ == "__main__":
    torch.manual_seed(0)
    english = make(
        FIXTURES / "english",
        multilingual=False,
        num_mel_bins=128,
        decoder_layers=1,
        tie_word_embeddings=False,
    )
    record(FIXTURES / "english", *english, {})
    multilingual = make(FIXTURES / "multilingual", multilingual=True, decoder_layers=2)
    train(*multilingual)
    record(FIXTURES / "multilingual", *multilingual, CASES)
    (FIXTURES / "languages.json").write_text(json.dumps(TO_LANGUAGE_CODE) + "\n")
    config, vocabulary = english[0].generation_config, english[0].config.vocab_size
    walks = [walk_rules(config, vocabulary, walk) for walk in range(4)]
    (FIXTURES / "timestamp-rules.json").write_text(json.dumps(walks) + "\n")
