"""The stored format of `tl.praga`: its tables of keys, and migrations. The manual describes each key."""

from .._data.records import Each, Layout
from .._features import stored
from .._features.shallow import DepthEffect
from .._praga.carrying import Carrier
from .._praga.settings import Settings
from .fit import Record, numbered
from .source import Source

SETTINGS = Layout(
    Settings,
    """reach n_neighbors n_prototypes epochs learn_graphs reconstruction_weight homogeneity_weight
    prototype_weight""",
)
SOURCES = Each(
    Layout(
        Source,
        "obsm matrix var_names columns",
        projection=stored.PROJECTION,
        depth_effect=Layout(DepthEffect, "log_depths scores"),
    )
)
_FACTORS = Layout("muweave._praga.factors:Factors", "directions output")
SCALES = Layout("muweave._praga.scales:Scales", "hops emphasis has_signal floor")
MODEL = Layout(
    "muweave._praga.fitting:Model",
    "moment axes center",
    scales=SCALES,
    compression=Layout("muweave._praga.clumps:Compression", "middle limit"),
    mods=Each(
        Layout(
            "muweave._praga.fitting:Branch",
            "decoder",
            scaler=Layout(
                "muweave._praga.inputs:Scaler",
                "limits mean axes whitening",
                alignment=Layout("muweave._praga.batches:Alignment", "shifts landmarks means within"),
            ),
            start=_FACTORS,
            encoder=_FACTORS,
        )
    ),
    weights=Layout(
        "muweave._praga.model:Weights", "mixing metric opening strength hidden hidden_bias output"
    ),
)
DOMAINS = Layout(
    "muweave._praga.domains:Domains",
    "distance_limit evidence",
    voters=Layout("muweave._praga.confidence:Voters", "slopes offsets"),
    mixture=Layout("muweave._numerics.mixture:Mixture", "means precision log_shares"),
)
CARRIER = Layout(Carrier, "domains groups slopes offsets")


def _from_1(record: Record) -> Record:
    params, model = dict(record["params"]), dict(record["model"])
    hops = [0, 3 * int(params["reach"]), int(params.pop("horizon"))][: int(params.pop("scales"))]
    del params["discount_trends"]
    sources = {
        name: {"projection": stored.upgraded(source["projection"])} if "projection" in source else source
        for name, source in model.pop("sources").items()
    }
    mixture = model.pop("mixture")
    slopes = mixture["means"] @ mixture["precision"]
    offsets = mixture["log_shares"] - 0.5 * (slopes * mixture["means"]).sum(axis=1)
    voters = {"slopes": slopes[None], "offsets": offsets[None]}  # its confidence was the mixture's posterior
    domains = {"mixture": mixture, "voters": voters, "distance_limit": model.pop("remoteness")}
    mods = {
        name: {**branch, "scaler": _scaler_from_1(branch["scaler"])} for name, branch in model["mods"].items()
    }
    n = len(hops)
    scales = {"hops": hops, "emphasis": [1.0] * n, "has_signal": True, "floor": 0.0}
    model |= {"center": model.pop("centre"), "scales": scales, "mods": mods}
    new = {"params": params, "sources": sources, "model": model, "domains": domains}
    return {**record, **new, **numbered(int(params["n_domains"]))}


def _scaler_from_1(record: Record) -> Record:
    """Format 1 had no means of batches, so that new ones are placed by the landmarks alone."""
    scaler = dict(record)
    shifts, landmarks = scaler.pop("shifts"), scaler.pop("landmarks")
    return scaler | {
        "alignment": {"shifts": shifts, "landmarks": landmarks, "means": shifts[:0], "within": shifts[:0]}
    }


def _from_2(record: Record) -> Record:
    if any(record["model"]["scales"].get("damping", ())):
        raise ValueError("This fit of cells is in a format that was never released. Run `mw.tl.praga` again.")
    return record


MIGRATIONS = (_from_1, _from_2)
