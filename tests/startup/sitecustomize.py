"""Every Python process of the tests runs this first, because conftest.py puts it on the path."""

import atexit
import gc
import warnings

# Importing JAX and tracing make millions of objects that live long. At the usual threshold of 700,
# searching them for cycles takes an eighth of the time.
gc.set_threshold(200_000, 20, 20)
atexit.register(gc.freeze)  # Nor need they be searched as the process ends.

# Another process may be halfway through writing the entry. JAX then compiles the program itself.
warnings.filterwarnings("ignore", "Error reading persistent compilation cache entry")
