"""Sorting and selecting, which take most of the time of a search for neighbours."""

import torch
from torch import Tensor

_NARROW = 4_096  # a position among this many leaves a single-precision number three digits


def sort_(x: Tensor) -> Tensor:
    """Sort along the last axis, in place. On a CPU, NumPy's vectorised sort is far faster than torch's."""
    if not x.is_cpu:
        return x.copy_(x.sort().values)
    x.cpu().numpy().sort()
    return x


def smallest(x: Tensor, k: int) -> Tensor:
    """The positions of the `k` least values along the last axis, least first. It overwrites `x`.

    No value may be below 0 by more than rounding. Such floats are in the order of their bits, so each can
    carry its position in its last bits through a plain sort.
    """
    width = x.shape[-1]
    bits = x.float().view(torch.int32) if width <= _NARROW else x.double().view(torch.int64)
    mask = (1 << (width - 1).bit_length()) - 1
    bits.bitwise_and_(~mask).bitwise_or_(torch.arange(width, dtype=bits.dtype, device=x.device))
    return (sort_(bits)[..., :k] & mask).long()
