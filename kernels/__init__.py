"""The mathematics: compiled functions over flat state. Imports nothing from `rt` and does no I/O."""

import lazy_loader

# `sordino.adapt` is looked up here, and is imported only then.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["adapt"])
