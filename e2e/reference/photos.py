"""Records what SmolVLM says of the photos in e2e/images/photos, from transformers in float32.

    python e2e/reference/photos.py

e2e/images/fixtures/photos.json holds each case: its prompt's ids, and the greedy reply. photos.bin holds, for
every token of those replies in turn, the ids (int32) and then the log-probabilities (float32) of the
likeliest tokens.
"""

import json

import torch
from images import NEAR_TIE, encode, greedy, image_part, text_part
from PIL import Image
from published import TEST_CACHE
from transformers import AutoModelForImageTextToText, AutoProcessor
from vision.pixels import FIXTURES

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
REPLY_TOKENS = 24
LIKELIEST = 32
QUESTIONS = {
    "rocket.jpg": "Describe this photo in detail.",
    "chelsea.png": "Describe this animal in detail.",
    "camera.png": "Describe this photo in detail.",
}
DETAILS = {"low": {"do_image_splitting": False}, "high": {}}


@torch.no_grad()
def record(model, processor, photo: str, detail: str):
    messages = [{"role": "user", "content": [image_part(photo), text_part(QUESTIONS[photo])]}]
    image = Image.open(FIXTURES.with_name("photos") / photo)
    inputs = encode(processor, messages, [image], DETAILS[detail])
    reply, logits = greedy(model, inputs, REPLY_TOKENS)
    best, second = logits.topk(2).values.T
    near_ties = (best - second < NEAR_TIE).nonzero().flatten().tolist()
    tokenizer = processor.tokenizer
    # The tests lead the engine along the reply by its text, which must give these tokens back.
    for end in range(1, len(reply)):
        assert tokenizer.encode(tokenizer.decode(reply[:end])) == reply[:end].tolist()
    case = {
        "photo": photo,
        "detail": detail,
        "question": QUESTIONS[photo],
        "promptIds": inputs["input_ids"][0].tolist(),
        "replyIds": reply.tolist(),
        "reply": tokenizer.decode(reply, skip_special_tokens=True),
        # The tokens before the first near tie, after which rounding may rightly lead elsewhere.
        "sureTokens": min(near_ties, default=len(reply)),
    }
    print(photo, detail, f"{case['sureTokens']} of {len(reply)} tokens are sure:", case["reply"], flush=True)
    return case, logits.double().log_softmax(-1).float().topk(LIKELIEST)


if __name__ == "__main__":
    location = TEST_CACHE / MODEL if (TEST_CACHE / MODEL).exists() else MODEL
    processor = AutoProcessor.from_pretrained(location, backend="pil")
    model = AutoModelForImageTextToText.from_pretrained(location, dtype=torch.float32)
    cases, tops = zip(
        *(record(model, processor, photo, detail) for detail in DETAILS for photo in QUESTIONS), strict=True
    )
    (FIXTURES / "photos.json").write_text(json.dumps({"likeliest": LIKELIEST, "cases": cases}) + "\n")
    (FIXTURES / "photos.bin").write_bytes(
        torch.cat([top.indices for top in tops]).numpy().astype("<i4").tobytes()
        + torch.cat([top.values for top in tops]).numpy().astype("<f4").tobytes()
    )
