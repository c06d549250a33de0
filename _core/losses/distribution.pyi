from .base import Loss, _Floats

class Likelihood(Loss):
    def __init__(self, lowest: _Floats, highest: _Floats, has_link: bool) -> None: ...
