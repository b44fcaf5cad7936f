"""A real-time audio plugin host.

>>> chain = sordino.Chain(sordino.Denoise(), sordino.Gain(db=3))
>>> clean = chain.render(audio, rate_hz)
>>> stems = sordino.separate(audio, rate_hz, "quartet.mid")
"""

import lazy_loader

# The public names are listed in __init__.pyi. Each is imported on first use, so that the command line starts fast.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
