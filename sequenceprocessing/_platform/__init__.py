"""What differs between operating systems. No other module tests which one it is on.

`posix` and `windows` define the same names, and `posix` says what each is for.
"""

import sys

if sys.platform == "win32":
    from . import windows as system
else:
    from . import posix as system

__all__ = ["system"]
