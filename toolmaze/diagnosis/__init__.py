"""Why episodes fail. Names load when first used, since every command imports this to list `diagnose`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
