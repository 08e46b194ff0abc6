"""Stored fits. One class a method owns its record, and no other code sees it."""

from typing import TypeVar, overload

from .._data import Dataset, slots
from .._data.results import require_free
from .._log import some
from .fit import Fit, method_of
from .mbslc import MbslcFit
from .praga import PragaFit
from .source import Features

__all__ = ["Features", "Fit", "MbslcFit", "PragaFit", "keys", "load", "require_key", "require_name"]

_CLASSES: dict[str | None, type[Fit]] = {"praga": PragaFit, "mbslc": MbslcFit}
_F = TypeVar("_F", bound=Fit)


def keys(dataset: Dataset, cls: type[Fit] = Fit) -> list[str]:
    """The names of the object's fits of this class."""
    methods = {key: method_of(record) for key, record in dataset.data.uns.items()}
    return [key for key, method in methods.items() if issubclass(_CLASSES.get(method, object), cls)]


@overload
def load(dataset: Dataset, key: str | None) -> Fit: ...
@overload
def load(dataset: Dataset, key: str | None, cls: type[_F]) -> _F: ...
def load(dataset: Dataset, key: str | None, cls: type[Fit] = Fit) -> Fit:
    """The fit in `uns[key]`. Without a key: the only one, or else `praga`."""
    made_by = "mw.tl.praga` or `mw.tl.mbslc" if cls is Fit else f"mw.tl.{cls.method}"
    held = keys(dataset, cls)
    if key is None and len(held) > 1 and "praga" not in held:
        raise ValueError(f"There are several fits: {some(held)}. Name one with `key=`.")
    key = key or (held[0] if len(held) == 1 else "praga")
    if key not in dataset.data.uns and held:
        raise ValueError(f"There is no `uns[{key!r}]`. Set `key` to {some(held)}, or run `{made_by}` first.")
    record = dataset.slot("uns", key, made_by)
    if key not in held:
        raise ValueError(f"`uns[{key!r}]` is not a result of `{made_by}`. Pass the key that it was given.")
    return _CLASSES[method_of(record)](key, record)


def require_key(dataset: Dataset, key: str) -> None:
    """Refuse, before any work is done, a `key_added` under which a fit cannot be stored."""
    require_name(dataset, key, ours=key in keys(dataset))
    require_free(dataset, key, [("obs", key), ("obsm", slots.embedding(key))])


def require_name(dataset: Dataset, key: str, *, ours: bool) -> None:
    """Refuse a name that cannot be saved, or whose entry of `.uns` is not `ours` to replace."""
    if not isinstance(key, str) or not key or "/" in key:
        raise ValueError(f"`key_added` must be text without '/', which h5mu cannot save: {key!r}.")
    reserved = key in (slots.PROJECTION, slots.READING, slots.LEDGER, slots.PARTS)
    if reserved or (key in dataset.data.uns and not ours):
        raise ValueError(f"`uns[{key!r}]` is taken by something else. Choose another `key_added`.")


def require_own_key(dataset: Dataset, key: str) -> None:
    """The same for a result that is no fit, and so must not take the place of one."""
    require_key(dataset, key)
    if key in keys(dataset):
        raise ValueError(f"{key!r} is the name of a fit. Choose another `key_added`.")
