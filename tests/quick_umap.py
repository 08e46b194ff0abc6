"""Import umap without compiling what the tests never call.

umap and pynndescent give numba the signatures of their functions, so it compiles them all on import,
which takes over a minute in a new environment. Without a signature, it compiles on the first call.
"""

import inspect
import warnings
from unittest.mock import patch

import numba


def without_signature(jit):
    def decorate(first=None, **options):
        return jit(first, **options) if inspect.isfunction(first) else jit(**options)

    return decorate


with (
    patch.multiple(numba, jit=without_signature(numba.jit), njit=without_signature(numba.njit)),
    warnings.catch_warnings(action="ignore"),
):
    import umap  # noqa: F401
