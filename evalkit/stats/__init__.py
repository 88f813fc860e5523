"""Statistics: tables in, tables out. The task is the unit of inference throughout."""

import lazy_loader

# The names are in __init__.pyi. Most need pandas, which a run must not wait for.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
