from .assembly import to_scipy as to_scipy
from .batches import mixing as mixing
from .count import evidence as evidence
from .device import choose_device as choose_device, onto as onto, plain_torch as plain_torch
from .domains import Assigned as Assigned, Domains as Domains, find_domains as find_domains
from .fitting import Embedded as Embedded, Model as Model, apply as apply, fit as fit
from .imputation import predict as predict
from .inputs import Sample as Sample, like_batches as like_batches
from .scales import Scales as Scales
from .space import spatial_graph as spatial_graph, undirected as undirected
from .transformers import search_by as search_by
from .training import HISTORY as HISTORY
from .novelty import typicality as typicality
