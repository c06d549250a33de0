"""What a model file may ask of its reader."""

MAX_BYTES = 4 << 30  # of memory for one model, unless the caller allows more
MAX_JSON_BYTES = 16 << 20  # long lists of strings are arrays, and do not count
MAX_NESTING = 64  # of JSON's lists and objects


class Budget:
    """Memory that is asked for before it is taken."""

    def __init__(self, max_bytes: float) -> None:
        self.max_bytes, self.taken = max_bytes, 0

    def take(self, n_bytes: int) -> None:
        """Count some more bytes, and refuse them if they pass the limit."""
        self.taken += max(n_bytes, 0)
        if self.taken > self.max_bytes:
            raise ValueError(
                f"it needs at least {self.taken:,} bytes of memory, above max_bytes="
                f"{self.max_bytes:,}. Raise max_bytes if the model really is that large"
            )
