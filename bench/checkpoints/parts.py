"""A safetensors file kept as a list of parts, in which a part may appear many times.

`model.safetensors.parts` names the files that, joined, make `model.safetensors`. The benchmark's
server joins them as it sends, so a checkpoint of 61 GB takes 5 GB of disk.
"""

import json
import shutil
from bisect import bisect_right
from itertools import accumulate

import torch

LIST = "model.safetensors.parts"
DTYPES = {torch.bfloat16: "BF16", torch.uint8: "U8"}


def write_parts(folder, entries):
    """Each entry is (a part's file name, the prefix of its tensors' names, its tensors)."""
    header, offset, written = {"__metadata__": {"format": "pt"}}, 0, set()
    for part, prefix, tensors in entries:
        for name, tensor in tensors.items():
            span = [offset, offset + tensor.nbytes]
            dtype, shape = DTYPES[tensor.dtype], list(tensor.shape)
            header[prefix + name] = {"dtype": dtype, "shape": shape, "data_offsets": span}
            offset += tensor.nbytes
        if part not in written:
            written.add(part)
            with open(folder / part, "wb") as file:
                for tensor in tensors.values():
                    file.write(tensor.view(torch.uint8).numpy().data)

    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    (folder / "header.bin").write_bytes(len(text).to_bytes(8, "little") + text)
    (folder / LIST).write_text(json.dumps(["header.bin"] + [part for part, _, _ in entries]))


def read_parts(folder):
    """Every tensor by name, mapped from the part that holds it."""
    header_name, *parts = json.loads((folder / LIST).read_text())
    header = json.loads((folder / header_name).read_bytes()[8:])
    del header["__metadata__"]
    sizes = [(folder / part).stat().st_size for part in parts]
    starts = list(accumulate(sizes, initial=0))
    contents = {
        part: torch.from_file(str(folder / part), shared=False, size=size, dtype=torch.uint8)
        for part, size in dict(zip(parts, sizes, strict=True)).items()
    }
    dtypes = {name: dtype for dtype, name in DTYPES.items()}
    tensors = {}
    for name, entry in header.items():
        start, end = entry["data_offsets"]
        index = bisect_right(starts, start) - 1
        data = contents[parts[index]][start - starts[index] : end - starts[index]]
        tensors[name] = data.view(dtypes[entry["dtype"]]).view(entry["shape"])
    return tensors


def join_parts(folder, destination):
    """Makes an ordinary model folder, for tools that read one."""
    for path in folder.glob("*.json"):
        shutil.copy(path, destination)
    with open(destination / "model.safetensors", "wb") as joined:
        for part in json.loads((folder / LIST).read_text()):
            with open(folder / part, "rb") as file:
                shutil.copyfileobj(file, joined, 1 << 24)
