"""Writes tiny audio files with sox, ffmpeg and scipy.

    python e2e/reference/audio_files.py

Beside each PCM WAV file, NAME.f32 has the mean of the channels that ffmpeg decodes, as little-endian float32.
"""

import subprocess
from pathlib import Path

import numpy as np
from scipy.io import wavfile

SPEECH = Path(__file__).parent.parent / "speech"
WAV = SPEECH / "files" / "fixtures" / "wav"
COMPRESSED = SPEECH / "files" / "fixtures" / "compressed"
RATE = 16_000
FFMPEG = "ffmpeg -v error -y"
REPEATABLE = "-fflags +bitexact -flags:a +bitexact"

# Each has its channels, its tool and the tool's options. The tool writes to a pipe if the name says so.
WAV_FILES = {
    "sox-u8": (1, "sox", "-e unsigned -b 8"),
    "sox-s16": (2, "sox", "-e signed -b 16"),
    "sox-s24": (1, "sox", "-e signed -b 24"),
    "sox-s24-plain": (2, "sox", "-e signed -b 24 -t wavpcm"),
    "sox-s32": (3, "sox", "-e signed -b 32"),
    "sox-f32": (2, "sox", "-e float -b 32"),
    "sox-f64": (1, "sox", "-e float -b 64"),
    "sox-a-law": (1, "sox", "-e a-law"),
    "sox-pipe": (2, "sox", "-e signed -b 24"),
    "ffmpeg-mu-law": (2, "ffmpeg", "-c:a pcm_mulaw"),
    "ffmpeg-5.1": (6, "ffmpeg", "-c:a pcm_s16le"),
    "ffmpeg-f32": (1, "ffmpeg", "-c:a pcm_f32le"),
    "ffmpeg-bext": (1, "ffmpeg", "-write_bext 1 -metadata title=Odd -rf64 auto"),
    "ffmpeg-peaks-after": (1, "ffmpeg", "-write_peak on -peak_block_size 32"),
    "ffmpeg-rf64": (2, "ffmpeg", "-rf64 always"),
    "ffmpeg-rf64-pipe": (1, "ffmpeg", "-rf64 always"),
    "ffmpeg-pipe": (1, "ffmpeg", ""),
}
COMPRESSED_FILES = {
    "tones.mp3": "-b:a 64k",
    "tones.ogg": "-c:a libopus -b:a 64k",
    "tones.webm": "-c:a libopus -b:a 64k -live 1",  # As MediaRecorder's, it has no duration.
    "tones.flac": "-sample_fmt s16 -metadata_header_padding 0",
    "tones.m4a": "-b:a 128k -aac_pns 0 -aac_is 0",  # These two tools change the level of a pure tone.
    "tones-mp3.wav": "-c:a libmp3lame -b:a 64k",
    "tones-adpcm.wav": "-c:a adpcm_ima_wav -ar 8000",
}


def run(command, *paths, data=None):
    """Each {} in the command takes the next path."""
    paths = iter(paths)
    words = [next(paths) if word == "{}" else word for word in command.split()]
    return subprocess.run(words, input=data, stdout=subprocess.PIPE, check=True).stdout


def noise(channels):
    """An odd count of frames, so that 8-bit and 24-bit mono need padding. Two are at full scale."""
    samples = np.random.default_rng(channels).uniform(-1, 1, (101, channels)).astype("<f4")
    samples[:2] = [[-1], [1 - 2**-7]]
    return samples


def write_truth(path, channels):
    # ffmpeg believes the size of 0 that it wrote itself, unless it is told not to.
    command = f"{FFMPEG} -ignore_length {int('rf64-pipe' in path.name)} -i {{}} -f f64le -"
    samples = np.frombuffer(run(command, path), "<f8")
    samples.reshape(-1, channels).mean(1).astype("<f4").tofile(f"{path}.f32")


def write_wav_files():
    for name, (channels, tool, options) in WAV_FILES.items():
        path = WAV / f"{name}.wav"
        if tool == "sox":
            command = f"sox -V1 -D -t f32 -r {RATE} -c {channels} - -t wav {options} {{}}"
        else:
            command = f"{FFMPEG} -f f32le -ar {RATE} -ac {channels} -i - -f wav {options} {{}}"
        is_piped = name.endswith("pipe")
        output = run(command, "-" if is_piped else path, data=noise(channels).tobytes())
        if is_piped:
            path.write_bytes(output)
        write_truth(path, channels)

    wavfile.write(WAV / "scipy-f64.wav", RATE, noise(2).astype(np.float64))
    write_truth(WAV / "scipy-f64.wav", 2)

    for codec in ["alaw", "mulaw"]:
        path = WAV / f"every-{codec}-code.wav"
        run(f"{FFMPEG} -f {codec} -ar {RATE} -i - -c:a copy {{}}", path, data=bytes(range(256)))
        write_truth(path, 1)


def write_compressed_files():
    """A quarter of a second at 48 kHz: 440 Hz on the left at 0.6, and 1,000 Hz on the right at 0.2."""
    time = np.arange(12_000)[:, None] / 48_000
    tones = (np.sin(2 * np.pi * time * [440, 1000]) * [0.6, 0.2]).astype("<f4").tobytes()
    for name, options in COMPRESSED_FILES.items():
        command = f"{FFMPEG} -f f32le -ar 48000 -ac 2 -i - {options} {REPEATABLE} {{}}"
        run(command, COMPRESSED / name, data=tones)

    # Silence is small, so this is over an hour long in a few kilobytes.
    silence = f"{FFMPEG} -f lavfi -i anullsrc=r=8000:cl=mono -t 3630 -frame_size 65535"
    run(f"{silence} -metadata_header_padding 0 {REPEATABLE} {{}}", COMPRESSED / "61-minutes.flac")


def write_variants():
    source = SPEECH / "recordings" / "austen-0880.wav"
    variants = {"mp3": "-ar 44100 -ac 2 -b:a 64k", "webm": "-ar 48000 -c:a libopus -b:a 32k -live 1"}
    for extension, options in variants.items():
        path = SPEECH / "variants" / f"{source.stem}.{extension}"
        run(f"{FFMPEG} -i {{}} {options} {REPEATABLE} {{}}", source, path)


if __name__ == "__main__":
    for folder in [WAV, COMPRESSED, SPEECH / "variants"]:
        folder.mkdir(parents=True, exist_ok=True)
    write_wav_files()
    write_compressed_files()
    write_variants()
