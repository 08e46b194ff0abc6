"""A user's script, from a file of counts to labels. `waiting` times it in a process of its own."""

import sys

import numpy as np

from .methods import METHODS

N_GENES, N_COMPS = 2000, 10


def with_muweave(path, k):
    import anndata

    import muweave as mw

    mw.tl.praga(adata := anndata.read_h5ad(path), n_domains=k)
    return adata.obs["praga"].cat.codes


def with_scanpy(path, k):
    """Scaling leaves the centering to the PCA, which keeps the matrix sparse and is faster."""
    import scanpy as sc

    adata = sc.read_h5ad(path)
    sc.pp.filter_genes(adata, min_cells=10)
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    if adata.n_vars > N_GENES:
        sc.pp.highly_variable_genes(adata, n_top_genes=N_GENES, subset=True)
    sc.pp.scale(adata, zero_center=False, max_value=10)
    sc.pp.pca(adata, n_comps=N_COMPS)
    return METHODS["cellcharter"].load()([adata.obsm["X_pca"]], adata.obsm["spatial"], k, 0)


if __name__ == "__main__":
    method, path, k, out = sys.argv[1:]
    np.save(out, (with_muweave if method == "muweave" else with_scanpy)(path, int(k)))
