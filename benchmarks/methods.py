"""The spatial methods that are compared.

Each entry of METHODS imports its libraries and returns a function from features (a list of arrays, one for
each modality), coordinates, the number of domains and a seed to labels. Peers run in an environment that
lacks muweave, so only NumPy is imported at the top.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np


def side_by_side(features):
    """All modalities in one matrix, each with the same total variance."""
    return np.hstack([(x - x.mean(axis=0)) / np.sqrt(x.var(axis=0).sum()) for x in features])


def components(x, n_comps, seed):
    from sklearn.decomposition import PCA

    return PCA(min(n_comps, *x.shape), random_state=seed).fit_transform(x)


def tied_mixture(x, k, seed):
    """20 principal components and a mixture with one covariance: the model that mclust calls EEE."""
    from sklearn.mixture import GaussianMixture

    mixture = GaussianMixture(k, covariance_type="tied", n_init=3, tol=1e-4, random_state=seed)
    return mixture.fit_predict(components(x, 20, seed).astype(np.float64))


def muweave():
    import anndata
    import mudata
    import pandas as pd

    import muweave as mw

    praga = mw.tl.praga

    def numbered(n):
        """Names that sort as they stand, so that the sums are those of the call on stored features."""
        return pd.DataFrame(index=np.char.zfill(np.arange(n).astype(str), len(str(n))))

    def run(features, coords, k, seed, **settings):
        obs = numbered(len(coords))
        mods = {
            f"m{i}": anndata.AnnData(x, obs=obs, var=numbered(x.shape[1])) for i, x in enumerate(features)
        }
        mdata = mudata.MuData(mods)
        mdata.obsm["spatial"] = coords
        praga(mdata, n_domains=k, use_rep="X", rng=seed, **settings)
        return mdata.obs["praga"].cat.codes.to_numpy()

    return run


def smoothed_mixture():
    import scipy.sparse as sp
    from sklearn.neighbors import kneighbors_graph

    def run(features, coords, k, seed):
        graph = sp.csr_array(kneighbors_graph(coords, 6))
        graph = (graph + graph.T + sp.eye_array(len(coords)) > 0).astype(np.float32)
        average = sp.diags_array(1 / graph.sum(axis=1)) @ graph
        return tied_mixture(average @ (average @ side_by_side(features)), k, seed)

    return run


def cellcharter(n_comps=None):
    """Three layers of neighbours on the Delaunay graph."""
    import anndata
    import cellcharter as cc
    import squidpy as sq
    import torch

    def run(features, coords, k, seed):
        torch.manual_seed(seed)
        x = side_by_side(features)
        adata = anndata.AnnData(components(x, n_comps, seed) if n_comps else x, obsm={"spatial": coords})
        sq.gr.spatial_neighbors_delaunay(adata)
        cc.gr.remove_long_links(adata)
        cc.gr.aggregate_neighbors(adata, n_layers=3)
        trainer = {"accelerator": "cpu", "enable_progress_bar": False}
        model = cc.tl.Cluster(k, random_state=seed, trainer_params=trainer)
        model.fit(adata)
        return model.predict(adata).codes

    return run


def banksy(rotate=False):
    """Its settings for domains: lambda 0.8 and 15 neighbours, with Leiden's resolution bisected to reach k.

    It z-scores columns, which whitens principal components unless they are first rotated at random.
    """
    import anndata
    import leidenalg
    from banksy.embed_banksy import generate_banksy_matrix
    from banksy.initialize_banksy import initialize_banksy
    from banksy.main import LeidenPartition
    from scipy.stats import ortho_group

    def run(features, coords, k, seed):
        x = side_by_side(features)
        if rotate:
            x = x @ ortho_group.rvs(x.shape[1], random_state=seed)
        adata = anndata.AnnData(x, obsm={"spatial": coords})
        no_plots = dict.fromkeys(["plt_edge_hist", "plt_nbr_weights", "plt_theta"], False)
        graphs = initialize_banksy(adata, ("x", "y", "spatial"), num_neighbours=15, **no_plots)
        _, matrix = generate_banksy_matrix(adata, graphs, [0.8], max_m=1, verbose=False)
        leiden = LeidenPartition(components(matrix.X, 20, seed), num_nn=50, verbose=False)
        low, high, tried = 0.01, 4.0, []
        for _ in range(12):
            resolution = np.sqrt(low * high)
            found, _ = leiden.partition(
                resolution=resolution,
                partition_metric=leidenalg.RBConfigurationVertexPartition,
                n_iterations=2,
                seed=seed,
            )
            tried.append(found)
            if found.num_labels == k:
                break
            low, high = (resolution, high) if found.num_labels < k else (low, resolution)
        return min(tried, key=lambda found: abs(found.num_labels - k)).dense

    return run


def spatialglue():
    """Its settings for Visium. Of its two inputs, a lone modality is both, and a third joins the second."""
    import anndata
    from SpatialGlue.preprocess import construct_neighbor_graph, fix_seed
    from SpatialGlue.SpatialGlue_pyG import Train_SpatialGlue

    def run(features, coords, k, seed):
        fix_seed(seed)
        pair = features[0], np.hstack(features[1:] or features)
        adatas = [anndata.AnnData(x, obsm={"spatial": coords, "feat": x}) for x in pair]
        data = construct_neighbor_graph(*adatas, datatype="10x")
        embedding = Train_SpatialGlue(data, datatype="10x", random_seed=seed).train()["SpatialGlue"]
        return tied_mixture(embedding, k, seed)

    return run


def graphst():
    """Its settings for Visium, on the components that the others get, as if they were its scaled genes."""
    import anndata
    from GraphST.GraphST import GraphST

    def run(features, coords, k, seed):
        adata = anndata.AnnData(side_by_side(features), obsm={"spatial": coords})
        adata.X /= adata.X.std()
        adata.var["highly_variable"] = True
        return tied_mixture(GraphST(adata, random_seed=seed).train().obsm["emb"], k, seed)

    return run


def smart():
    """The settings of its tutorial for Visium."""
    import anndata
    import torch
    from smart.build_graph import Cal_Spatial_Net
    from smart.MNN import Mutual_Nearest_Neighbors
    from smart.train import train_SMART
    from smart.utils import set_seed

    def run(features, coords, k, seed):
        set_seed(seed)
        adatas = [anndata.AnnData(x, obsm={"spatial": coords}) for x in features]
        Cal_Spatial_Net(adatas[0], n_neighbors=6, verbose=False)
        edges = [torch.as_tensor(adatas[0].uns["edgeList"], dtype=torch.long)] * len(features)
        triplets = [Mutual_Nearest_Neighbors(a, n_nearest_neighbors=3, farthest_ratio=0.6) for a in adatas]
        xs = [torch.as_tensor(x) for x in features]
        settings = {"n_epochs": 300, "lr": 5e-3, "weight_decay": 1e-6, "window_size": 10}
        model = train_SMART(xs, edges, triplets, [1] * 2 * len(xs), device=torch.device("cpu"), **settings)
        return tied_mixture(model(xs, edges)[0].detach().numpy(), k, seed)

    return run


@dataclass(frozen=True)
class Method:
    load: Callable
    peer: bool = True
    most_seeds: int | None = None  # for those that take minutes
    # The usual number, and better for the baseline than all that `pp.features` keeps. Embeddings stay whole.
    most_comps: int | None = 30


METHODS = {
    "muweave": Method(muweave, peer=False, most_comps=None),
    "smoothed-mixture": Method(smoothed_mixture, peer=False),
    "smoothed-mixture-all": Method(smoothed_mixture, peer=False, most_comps=None),
    "cellcharter": Method(cellcharter),
    "cellcharter-10": Method(partial(cellcharter, n_comps=10)),
    "banksy": Method(banksy),
    "banksy-rotated": Method(partial(banksy, rotate=True)),
    "graphst": Method(graphst, most_seeds=1),
    "smart": Method(smart, most_seeds=2),
    "spatialglue": Method(spatialglue, most_seeds=1),
}
