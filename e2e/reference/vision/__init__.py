"""What the scripts about images share: the families' processors and the tiny checkpoints' recipes."""
