"""Find the incorrect channels of a multi-channel fusion diagnostic, shot by shot."""

import lazy_loader

# The public names are listed in __init__.pyi. Each loads on first use, so that importing the package loads no torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
