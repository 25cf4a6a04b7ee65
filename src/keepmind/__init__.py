"""The memory of an AI agent."""

import lazy_loader

from keepmind import errors as errors

__version__ = "0.1.0"

# The names are in `__init__.pyi`. Each is imported on first use, so that `keepmind --help` loads neither a database
# driver nor NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
