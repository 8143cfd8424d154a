"""The two test images, and what a processor makes of them."""

import hashlib
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

FIXTURES = Path(__file__).parents[2] / "images" / "fixtures"
# Every processor enlarges the first and shrinks the second.
SIZES = {"wide.png": (47, 29), "tall.png": (123, 211)}


def draw_images() -> None:
    """Gradients under shapes with hard edges, on which a wrong filter shows."""
    random = np.random.default_rng(0)
    for name, (width, height) in SIZES.items():
        corners = Image.fromarray(random.integers(256, size=(2, 2, 3), dtype=np.uint8))
        image = corners.resize((width, height), Image.Resampling.BILINEAR)
        pen = ImageDraw.Draw(image)
        for _ in range(14):
            start = random.random(2) * (width, height) * 0.9
            end = start + random.uniform(0.05, 0.35, 2) * (width, height)
            shape = (pen.ellipse, pen.rectangle, pen.line)[random.integers(3)]
            shape([*start, *end], fill=tuple(random.choice([0, 90, 170, 255], 3).tolist()))
        image.save(FIXTURES / name, optimize=True)


def tiles_of(image_processor, image: Image.Image, options: dict) -> list[np.ndarray]:
    """The encoder's inputs as rows of RGB bytes, in order: the normalisation and the patches are undone."""
    result = image_processor([image], return_tensors="np", **options)
    values = result["pixel_values"]
    if "image_grid_thw" in result:
        _, rows, columns = result["image_grid_thw"][0]
        patch, merge = image_processor.patch_size, image_processor.merge_size
        frame = values.reshape(rows // merge, columns // merge, merge, merge, 3, -1, patch, patch)[
            ..., 0, :, :
        ]
        tiles = frame.transpose(0, 2, 5, 1, 3, 6, 4).reshape(1, rows * patch, columns * patch, 3)
    elif "image_position_ids" in result:
        columns, rows = result["image_position_ids"][0].max(0) + 1
        patch = image_processor.patch_size
        patches = values[0, : rows * columns].reshape(rows, columns, patch, patch, 3)
        tiles = patches.transpose(0, 2, 1, 3, 4).reshape(1, rows * patch, columns * patch, 3)
    else:
        tiles = values.reshape(-1, *values.shape[-3:]).transpose(0, 2, 3, 1)
    if image_processor.do_normalize:
        tiles = tiles * image_processor.image_std + image_processor.image_mean
    levels = tiles / image_processor.rescale_factor
    assert np.abs(levels - levels.round()).max() < 0.01
    return list(levels.round().astype(np.uint8))


def describe_tiles(image_processor, image: Image.Image, options: dict) -> list[dict]:
    return [
        {
            "width": tile.shape[1],
            "height": tile.shape[0],
            "sha256": hashlib.sha256(tile.tobytes()).hexdigest(),
        }
        for tile in tiles_of(image_processor, image, options)
    ]
