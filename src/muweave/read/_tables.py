"""Read one matrix for each modality."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

import pandas as pd
from anndata import AnnData
from mudata import MuData

from .._checks import File, existing, listed, one_of
from .._data import Dataset, build_mudata
from .._data.frames import saveable
from .._log import some
from ._annotations import Annotations
from ._barcodes import as_listed, describe
from ._coordinates import split_coordinates
from ._formats import read_modality
from ._join import by_patient, match_modalities, matched
from ._matrix import Matrix
from ._names import respelled, text_index
from ._orientation import orient
from ._side_table import SideTable
from ._survival import LAST_CONTACT, report_gaps, with_last_contact
from ._tenx import flag_isotypes

Axis: TypeAlias = Literal["rows", "columns"]


def tables(
    paths: Mapping[str, File | AnnData],
    *,
    obs: File | pd.DataFrame | Sequence[File | pd.DataFrame] | None = None,
    spatial: File | pd.DataFrame | None = None,
    samples_in: Axis | Mapping[str, Axis] | None = None,
    annotation_columns: Sequence[str] | None = None,
    variant_classes: Sequence[str] | None = None,
    decimal: Literal[".", ","] | None = None,
) -> MuData:
    """Read a matrix for each modality, and join them and their annotations by sample name.

    It reads text matrices as Xena, LinkedOmics, R and spreadsheets write them; MAF, GCT and .seg files; GEO
    series matrices; GDC's STAR counts; and h5ad files. The portals' barcodes are cut to the patient, with one
    tumour sample each and no normal tissue. A sample that one matrix lacks is absent from that modality.

    Parameters
    ----------
    paths
        Each modality's name, such as `"rna"`, `"prot"`, `"mut"` or `"meth"`, and its file or AnnData, or the
        folder of a download from GDC.
    obs
        A clinical table or an annotation of spots: a file, or a DataFrame indexed by name. For survival
        columns of your own, pass the result of :func:`muweave.read.clinical`. A list of tables is joined;
        where they have the same sample and column, the last one counts.
    spatial
        A table of coordinates, as a file or a DataFrame; its other columns go to `.obs`. Spots that it does
        not place are dropped, with a warning. By default, coordinates come from the h5ad files.
    samples_in
        Whether text matrices have their samples in `"rows"` or `"columns"`, for all or by modality. It is
        needed only if the names that the files share, or their form, do not tell.
    annotation_columns
        Columns of numbers that describe a matrix's rows, besides well-known ones such as `Length` and `fov`.
        It is needed only if a column could be either; `[]` says that there are none.
    variant_classes
        The classes of a MAF file's calls that count, such as `["Nonsense_Mutation", "Frame_Shift"]`. By
        default, all but silent and non-coding ones.
    decimal
        The decimal mark, for files in which `1,234` could be read either way.

    Returns
    -------
    A MuData with a modality for each matrix, and:

    `.obs`
        The annotations, with `os_time` (days) and `os_event` if the table has survival.
    `.obsm["spatial"]`, `.uns["spatial"]`
        Coordinates and images, if there are any.
    `[mod].obs["sample_id"]`
        For barcodes, the sample that stands for each patient. If a patient's omics are of several tumour
        samples, `.obs["same_sample"]` is False.
    `[mod].layers["variant_class"]`, `[mod].uns["variant_classes"]`, `[mod].obs["mutation_count"]`
        For a MAF file: each mutation's class (code i is entry i - 1), and each patient's counted calls.
    `[mod].obs["fraction_genome_altered"]`
        For segments, which become mean log2 ratios in bins of 1 Mb.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> folder = pathlib.Path(tempfile.mkdtemp())
    >>> simulated = mw.datasets.simulate_cohort(n_obs=60)
    >>> simulated["rna"].to_df().T.to_csv(folder / "rna.csv")
    >>> simulated.obs.to_csv(folder / "clinical.csv")
    >>> cohort = mw.read.tables({"rna": folder / "rna.csv"}, obs=folder / "clinical.csv")
    """
    given = _check(paths, samples_in)
    extra = None if annotation_columns is None else listed(annotation_columns)
    classes = None if variant_classes is None else listed(variant_classes)
    loaded, sheets = {}, {}
    for mod, source in paths.items():
        loaded[mod], sheets[mod] = read_modality(source, decimal, classes, extra)
    texts = {mod: matrix for mod, matrix in loaded.items() if isinstance(matrix, Matrix)}
    known = [
        text_index(sheets[mod]["patient"]) if len(sheets[mod]) else adata.obs_names
        for mod, adata in loaded.items()
        if isinstance(adata, AnnData)
    ]
    candidates = [*known, *(names for matrix in texts.values() for names in (matrix.rows, matrix.columns))]
    notes = [
        SideTable(side, decimal, candidates)
        for side in (obs if isinstance(obs, list | tuple) else [obs])
        if side is not None
    ]
    places = None if spatial is None else SideTable(spatial, decimal, candidates)
    known += [side.names for side in (*notes, places) if side]
    axes = orient(texts, given, known)
    _check_columns(texts, axes, known, extra)
    mods: dict[str, AnnData] = {
        mod: texts[mod].to_anndata(axes[mod]) if mod in texts else loaded[mod] for mod in paths
    }
    if empty := [mod for mod, adata in mods.items() if 0 in adata.shape]:
        raise ValueError(
            f"The input for {some(empty)} holds no values, or no call that counts. Leave it out."
        )
    listings = [*sheets.values(), *(side.samples() for side in notes)]
    samples = pd.concat([table for table in listings if len(table)] or [describe([])])
    mods, mixed = by_patient(mods, {mod: as_listed(adata.obs_names, samples) for mod, adata in mods.items()})
    # GCT files and series matrices annotate their own samples.
    own = [Annotations.read(existing(paths[mod]), decimal) for mod in texts if texts[mod].samples_in]
    for mod, adata in mods.items():
        if mod.lower() in ("prot", "protein", "adt") or "Antibody Capture" in set(
            adata.var.get("feature_types", [])
        ):
            flag_isotypes(adata)
    return _assemble(
        mods, [table for table in own if table.text.size > len(table.text)], notes, places, mixed
    )


def _check(paths: Mapping[str, object], samples_in: str | Mapping[str, str] | None) -> Mapping[str, str]:
    """Check the arguments, and give `samples_in` by modality."""
    if not isinstance(paths, Mapping) or not paths:
        raise ValueError("Name each file's modality, as in `mw.read.tables({'rna': 'expression.tsv'})`.")
    if bad := [mod for mod in paths if not isinstance(mod, str) or mod in ("", "spatial") or "/" in mod]:
        raise ValueError(f"A modality's name must be text without '/', and not 'spatial': {some(bad)}.")
    given = dict.fromkeys(paths, samples_in) if isinstance(samples_in, str) else samples_in or {}
    for mod, axis in given.items():
        one_of("samples_in", mod, paths)
        one_of("samples_in", axis, ["rows", "columns"])
    return given


def _check_columns(
    texts: Mapping[str, Matrix], axes: Mapping[str, str], known: list[pd.Index], extra: list[str] | None
) -> None:
    """Ask about columns that may describe the rows, or else check the answer."""
    held = {name for matrix in texts.values() for name in (matrix.corner, *matrix.notes.columns)}
    if lacking := [name for name in extra or [] if name not in held]:
        raise ValueError(f"`annotation_columns` lists {some(lacking)}, which no matrix has as a column.")
    for mod, matrix in texts.items() if extra is None else ():
        matrix.require_clear_columns(axes[mod], known)


def _lists_visits(table: pd.DataFrame) -> bool:
    return LAST_CONTACT in table and "os_time" not in table


def _overlay(obs: dict[str, pd.Series], table: pd.DataFrame) -> None:
    """Add a table's columns. Where it has a sample and a column that `obs` has too, it counts."""
    if "os_time" in table and "os_endpoint" not in table:
        obs.pop("os_endpoint", None)
    for name, column in table.items():
        others = obs.get(name, column).drop(column.index, errors="ignore")
        obs[name] = pd.concat([others, column]) if len(others) else column


def _assemble(
    mods: dict[str, AnnData],
    own: list[Annotations],
    notes: list[SideTable],
    places: SideTable | None,
    mixed: pd.DataFrame,
) -> MuData:
    names = match_modalities(mods)
    placed = [adata for adata in mods.values() if "spatial" in adata.obsm]
    columns: dict[str, pd.Series] = {}
    if places:
        positions = matched(
            places.positions(), names, places.source, "they have no position, and are dropped"
        )
        coordinates, others = split_coordinates(positions, places.source)
        if len(positions) < len(names):
            names = names[names.isin(positions.index)]
            mods = {mod: adata[adata.obs_names.isin(names)].copy() for mod, adata in mods.items()}
        columns.update(others.items())
    visits, measured = [], [name for adata in mods.values() for name in adata.obs.get("sample_id", [])]
    for rows in own:
        table = rows.by_patient(rows.text[rows.identifier()], measured=measured)
        _overlay(columns, table.set_axis(respelled(table.index, names, rows.source)))
    for side in notes:
        table = side.annotations(clinical=not (places or placed), measured=measured)
        table = matched(
            table, names, side.source, None if _lists_visits(table) else "their annotations are missing"
        )
        visits += [table[LAST_CONTACT]] if _lists_visits(table) else []
        _overlay(columns, table)
    _overlay(columns, mixed)
    obs = pd.DataFrame({name: column.reindex(names) for name, column in columns.items()}, names)
    for days in visits:
        obs = with_last_contact(obs, days)
    if any(side.is_file for side in notes):
        report_gaps(obs, "`obs`")
    images = next((adata.uns["spatial"] for adata in mods.values() if "spatial" in adata.uns), None)
    mdata = build_mudata(
        mods,
        obs=saveable(obs),
        obsm={"spatial": coordinates} if places else None,
        uns=None if images is None else {"spatial": images},
    )
    if placed and not places:
        mdata.obsm["spatial"] = Dataset(mdata).coordinates()
    return mdata
