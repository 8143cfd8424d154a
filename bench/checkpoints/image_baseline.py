"""image_baseline.py FOLDER: what `npm run bench:images` times, with transformers on SmolVLM in bfloat16."""

import argparse
import io
import statistics
import time
from pathlib import Path

import torch
import transformers
from PIL import Image

QUESTION, FOLLOW_UP = "Describe this image.", "What colour is the sky?"
REPLY_TOKENS = 8
WARM_UP_SECONDS = 2


def load_processor(folder):
    try:
        return transformers.AutoProcessor.from_pretrained(folder)
    except (ImportError, ValueError):
        # Without torchvision, some versions find Pillow's processor only when it is asked for.
        return transformers.AutoProcessor.from_pretrained(folder, use_fast=False)


@torch.inference_mode()
def converse(model, processor, jpeg, is_tiled):
    """Gives each turn's milliseconds to its first token, its uncached tokens and its reply."""

    def ask(start, inputs):
        reply = []
        prompt_tokens = inputs["input_ids"].shape[1]
        for _ in range(REPLY_TOKENS):
            output = model(**inputs, use_cache=True, logits_to_keep=1)
            token = output.logits[:, -1].argmax(-1, keepdim=True)
            # This waits for the GPU.
            reply.append(token.item())
            if len(reply) == 1:
                milliseconds = 1000 * (time.perf_counter() - start)
            inputs = {"input_ids": token, "past_key_values": output.past_key_values}
        return (milliseconds, prompt_tokens, processor.tokenizer.decode(reply)), inputs

    start = time.perf_counter()
    prompt = f"<|im_start|>User:<image>{QUESTION}<end_of_utterance>\nAssistant:"
    image = Image.open(io.BytesIO(jpeg)).convert("RGB")
    inputs = processor(text=prompt, images=[image], do_image_splitting=is_tiled, return_tensors="pt")
    first, kept = ask(start, inputs.to(model.device).to(model.dtype))

    start = time.perf_counter()
    more = f"<end_of_utterance>\nUser: {FOLLOW_UP}<end_of_utterance>\nAssistant:"
    ids = processor.tokenizer(more, add_special_tokens=False, return_tensors="pt").input_ids.to(model.device)
    second, _ = ask(start, kept | {"input_ids": torch.cat([kept["input_ids"], ids], 1)})
    return first, second


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument(
        "--image", type=Path, default=Path(__file__).parents[2] / "e2e/images/photos/rocket.jpg"
    )
    parser.add_argument("--details", default="low,high")
    parser.add_argument("--runs", type=int, default=21)
    options = parser.parse_args()

    has_gpu = torch.cuda.is_available()
    processor = load_processor(options.folder)
    model = transformers.AutoModelForImageTextToText.from_pretrained(options.folder)
    model = model.to("cuda", torch.bfloat16) if has_gpu else model.float()
    device = torch.cuda.get_device_name() if has_gpu else "the CPU"
    resizer = type(processor.image_processor).__name__
    print(f"transformers {transformers.__version__} on {device}: {model.dtype}, {resizer}\n")
    print("| Request | Median ms | Fastest | Slowest | Uncached tokens | Reply |\n|---|---|---|---|---|---|")

    jpeg = options.image.read_bytes()
    for detail in options.details.split(","):
        is_tiled = detail != "low"
        converse(model, processor, jpeg, is_tiled)
        warm = time.perf_counter() + WARM_UP_SECONDS
        while has_gpu and time.perf_counter() < warm:
            converse(model, processor, jpeg, is_tiled)
        runs = [converse(model, processor, jpeg, is_tiled) for _ in range(options.runs)]
        name = "Tiled" if is_tiled else "One tile"
        for title, turns in zip([name, f"{name}, follow-up"], zip(*runs, strict=True), strict=True):
            times = [turn[0] for turn in turns]
            figures = " | ".join(f"{pick(times):.1f}" for pick in (statistics.median, min, max))
            print(f"| {title} | {figures} | {turns[-1][1]} | {turns[-1][2]!r} |", flush=True)


if __name__ == "__main__":
    main()
