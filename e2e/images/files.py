"""Writes tiny image files of every kind, each beside the pixels that transformers gets from it with Pillow.

    python e2e/images/files.py                 # files/fixtures/, which is committed
    python e2e/images/files.py --large FOLDER  # sizes that are too large to commit

NAME.rgb has the width and the height as little-endian uint32, and then the RGB rows.
"""

import argparse
import io
import struct
import zlib
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps, PngImagePlugin
from transformers.image_transforms import convert_to_rgb

ORIENTATION = 0x112


def picture(mode="RGB", width=19, height=13):
    """Gradients under noise, with no symmetry. Alpha takes every value from clear to opaque."""
    y, x = np.mgrid[:height, :width].astype(np.float32)
    x, y = x / max(width - 1, 1), y / max(height - 1, 1)
    noise = np.random.default_rng(0).integers(0, 40, (height, width, 4), dtype=np.uint8)
    pixels = (np.stack([x, y, 1 - x * y, x], -1) * 215).astype(np.uint8) + noise
    if mode == "CMYK":
        return Image.frombytes(mode, (width, height), pixels.tobytes())
    pixels[..., 3] = np.linspace(0, 255, width * height).reshape(height, width)
    image = Image.fromarray(pixels)
    return image.convert(mode) if "A" in mode else image.convert("RGB").convert(mode)


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def exif(orientation, endian=">"):
    tags = Image.Exif()
    tags.endian = endian
    tags[0x10F] = "Camera"
    tags[ORIENTATION] = orientation
    return tags.tobytes()


def swapped_profile():
    """sRGB with red and blue exchanged, which shows at once if it is applied."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")


def png_16_bit(colour_type, channels):
    """Pillow cannot write these."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = np.random.default_rng(0).integers(0, 65536, (13, 19 * channels)).astype(">u2")
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 19, 13, 16, colour_type, 0, 0, 0))
    data = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)))
    return b"\x89PNG\r\n\x1a\n" + header + data + chunk(b"IEND", b"")


def small_files():
    rgb, rgba, palette = picture(), picture("RGBA"), picture().quantize(32)
    animated = {"save_all": True, "append_images": [ImageOps.invert(rgb)]}
    gamma = PngImagePlugin.PngInfo()
    gamma.add(b"gAMA", struct.pack(">I", 100_000))
    jpeg = saved(rgb, "JPEG")
    files = {
        "plain.jpg": jpeg,
        "full-chroma.jpg": saved(rgb, "JPEG", subsampling=0),
        "progressive.jpg": saved(rgb, "JPEG", progressive=True),
        "restarts.jpg": saved(rgb, "JPEG", restart_marker_blocks=1),
        "grey.jpg": saved(picture("L"), "JPEG"),
        "cmyk.jpg": saved(picture("CMYK"), "JPEG"),
        "one-pixel.jpg": saved(picture("RGB", 1, 1), "JPEG"),
        "two-pictures.jpg": saved(rgb, "MPO", **animated),
        "trailing-video.jpg": jpeg + b"\0\0\0\x18ftypmp42\xff\xc0" + bytes(range(256)),
        "stray-bytes.jpg": jpeg.replace(b"\xff\xda", b"\1\2\3\xff\xda"),
        "thumbnail.jpg": saved(rgb, "JPEG", exif=exif(6, "<") + saved(picture("RGB", 40, 3), "JPEG")),
        "broken-exif.jpg": saved(rgb, "JPEG", exif=b"Exif\0\0MM\0*\xff\xff\xff\xff"),
        "xmp-6.jpg": saved(rgb, "JPEG", xmp=b'<rdf:Description tiff:Orientation="6"/>'),
        "plain.png": saved(rgb, "PNG"),
        "alpha.png": saved(rgba, "PNG"),
        "grey.png": saved(picture("L"), "PNG"),
        "grey-alpha.png": saved(picture("LA"), "PNG"),
        "one-bit.png": saved(picture("1"), "PNG"),
        "palette.png": saved(palette, "PNG"),
        "palette-alpha.png": saved(palette, "PNG", transparency=bytes(range(0, 256, 8))),
        "colour-key.png": saved(rgb, "PNG", transparency=rgb.getpixel((3, 3))),
        "gamma.png": saved(rgb, "PNG", pnginfo=gamma),
        "16-bit.png": png_16_bit(2, 3),
        "16-bit-alpha.png": png_16_bit(6, 4),
        "16-bit-grey.png": png_16_bit(0, 1),
        "one-pixel.png": saved(picture("RGB", 1, 1), "PNG"),
        "animated.png": saved(rgb, "PNG", **animated),
        "plain.webp": saved(rgb, "WEBP"),
        "lossless.webp": saved(rgb, "WEBP", lossless=True),
        "alpha.webp": saved(rgba, "WEBP"),
        "animated.webp": saved(rgb, "WEBP", **animated),
        "plain.gif": saved(palette, "GIF"),
        "alpha.gif": saved(palette, "GIF", transparency=3),
        "animated.gif": saved(rgb, "GIF", **animated),
        "plain.avif": saved(rgb, "AVIF"),
        "full-chroma.avif": saved(rgb, "AVIF", subsampling="4:4:4"),
        "alpha.avif": saved(rgba, "AVIF", subsampling="4:4:4"),
        "animated.avif": saved(rgb, "AVIF", subsampling="4:4:4", **animated),
    }
    files |= {f"exif-{turn}.jpg": saved(rgb, "JPEG", exif=exif(turn)) for turn in range(1, 9)}
    for ending, format in {"jpg": "JPEG", "png": "PNG", "webp": "WEBP", "avif": "AVIF"}.items():
        options = {"subsampling": "4:4:4"} if format == "AVIF" else {}
        files[f"icc.{ending}"] = saved(rgb, format, icc_profile=swapped_profile(), **options)
        files |= {f"exif-{turn}.{ending}": saved(rgb, format, exif=exif(turn), **options) for turn in (6, 7)}
    return files


def large_files():
    return {
        "48-megapixels.jpg": saved(picture("RGB", 8064, 6048), "JPEG", exif=exif(6)),
        "tall.jpg": saved(picture("RGB", 40, 32768), "JPEG"),
        "tall.png": saved(picture("RGB", 1, 32768), "PNG"),
        "wide.png": saved(picture("RGBA", 32768, 3), "PNG"),
        "four-tiles.png": saved(picture("RGBA", 4100, 4099), "PNG", compress_level=1),
    }


def pixels_of(file):
    """`load_image`, but for its last step, which drops alpha where the processors lay it over white."""
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
    if image.mode == "I;16":
        # Pillow clips 16-bit grey to a white picture. Of 16-bit colour it takes the high byte.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return struct.pack("<II", *image.size) + np.asarray(convert_to_rgb(image)).tobytes()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--large", type=Path, metavar="FOLDER")
    large = parser.parse_args().large
    folder = large or Path(__file__).parent / "files/fixtures"
    folder.mkdir(parents=True, exist_ok=True)
    for name, file in (large_files() if large else small_files()).items():
        (folder / name).write_bytes(file)
        (folder / f"{name}.rgb").write_bytes(pixels_of(file))
