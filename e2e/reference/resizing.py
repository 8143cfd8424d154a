"""Writes e2e/images/resizing.json: Pillow's resized pixels, and transformers' sizes at published settings.

python e2e/reference/resizing.py
"""

import hashlib
import json
from pathlib import Path

import numpy as np
from PIL import Image
from transformers import Gemma4ImageProcessorPil, Idefics3ImageProcessorPil, Qwen2VLImageProcessorPil

FILTERS = {"lanczos": 1, "bilinear": 2, "bicubic": 3}
# From (width, height), to each size in turn.
RESIZES = [
    ("lanczos", (640, 427), [(2048, 1366), (2048, 1536), (512, 512)]),
    ("bicubic", (333, 500), [(320, 512)]),
    ("bilinear", (1, 1), [(56, 56)]),
    ("bilinear", (1200, 90), [(896, 896)]),
    ("bicubic", (64, 64), [(64, 64)]),
    ("bicubic", (90, 9000), [(48, 4000)]),
    ("bicubic", (40, 9000), [(48, 4000)]),
    ("lanczos", (60, 9000), [(14, 2048)]),
    ("bilinear", (9000, 30), [(896, 896)]),
    ("bilinear", (30, 9000), [(896, 896)]),
    ("bilinear", (300, 2000), [(896, 896)]),
    ("bicubic", (2100, 9000), [(480, 2112)]),
    ("lanczos", (8000, 6000), [(2048, 1536)]),
]
SIZES = [
    (640, 427),
    (427, 640),
    (1, 1),
    (512, 512),
    (1920, 1080),
    (80, 112),
    (150, 9000),
    (4000, 30),
    (4032, 3024),
]


def pattern(width: int, height: int) -> Image.Image:
    """Edges of full contrast, so that filters overshoot. The test makes the same."""
    y, x = np.ogrid[:height, :width]
    channels = [(x * 7 + y * 13 + x * y) % 256, (x // 3 + y // 5) % 2 * 255, (x ^ y) % 256]
    return Image.fromarray(np.stack([each.astype(np.uint8) for each in channels], -1))


def resized(name, size, sizes):
    image = pattern(*size)
    for each in sizes:
        image = image.resize(each, FILTERS[name])
    return {
        "filter": name,
        "size": size,
        "sizes": sizes,
        "sha256": hashlib.sha256(image.tobytes()).hexdigest(),
    }


def layouts(size):
    """Each family's tokens across and down, or SmolVLM's tiles."""
    image = Image.new("RGB", size)
    smol = Idefics3ImageProcessorPil(size={"longest_edge": 2048}, max_image_size={"longest_edge": 512})
    tiles = smol(image, return_row_col_info=True)
    places = np.array(Gemma4ImageProcessorPil()(image)["image_position_ids"][0])
    qwen = Qwen2VLImageProcessorPil(patch_size=16, size={"shortest_edge": 256**2, "longest_edge": 1024**2})
    _, down, across = qwen(image)["image_grid_thw"][0]
    return {
        "size": size,
        "idefics3": [tiles["cols"][0][0], tiles["rows"][0][0]],
        "gemma4": ((places.max(0) + 1) // 3).tolist(),
        "qwen3_vl": [int(across) // 2, int(down) // 2],
    }


results = {"resizes": [resized(*each) for each in RESIZES], "layouts": [layouts(size) for size in SIZES]}
(Path(__file__).parent.parent / "images/resizing.json").write_text(json.dumps(results) + "\n")
