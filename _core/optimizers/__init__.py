"""Update rules. `rules.pxd` holds each of them, once, for every kernel that takes steps."""

from ..dispatch import kernel_folder

__path__.append(kernel_folder(__name__))

from .steps import shared_rate, take_step

__all__ = ["shared_rate", "take_step"]
