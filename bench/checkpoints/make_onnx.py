"""make_onnx.py CHECKPOINT FOLDER: the same model for Transformers.js, from onnxruntime-genai's builder."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
from parts import join_parts

MODEL = "model_q4f16.onnx"


def build(checkpoint, destination):
    # Run as a script, the builder needs none of its package's native code.
    builder = Path(find_spec("onnxruntime_genai").origin).parent / "models" / "builder.py"
    with TemporaryDirectory(dir=destination.parent) as joined:
        join_parts(checkpoint, Path(joined))
        paths = ["-i", joined, "-o", destination, "-c", Path(joined) / "cache"]
        options = ["--extra_options", "prune_lm_head=true", "hf_token=false", f"filename={MODEL}"]
        subprocess.run([sys.executable, builder, *paths, "-p", "int4", "-e", "webgpu", *options], check=True)


def fix_head_size(path, head_size):
    """The builder leaves the cache's last dimension symbolic, and Transformers.js takes that as zero."""
    model = onnx.load(path, load_external_data=False)
    for value in [*model.graph.input, *model.graph.output]:
        if value.name.startswith(("past_key_values", "present")):
            value.type.tensor_type.shape.dim[-1].dim_value = head_size
    onnx.save(model, path)


def main(checkpoint, folder):
    config = json.loads((checkpoint / "config.json").read_text())
    build(checkpoint, folder / "onnx")
    fix_head_size(folder / "onnx" / MODEL, config["head_dim"])
    # With no end token, a reply is as long as was asked.
    del config["eos_token_id"]
    config["transformers.js_config"] = {"kv_cache_dtype": "float16"}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "generation_config.json").write_text("{}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
