"""Every public function follows the same rules."""

import inspect
import re
from inspect import Parameter

import pytest

import muweave as mw

FUNCTIONS = {
    f"{package}.{name}": getattr(getattr(mw, package), name)
    for package in mw.__all__
    for name in getattr(mw, package).__all__
}

# The calls that users may rely on. A function can take more keywords.
PROMISED = {
    "read": "visium(path) xenium(path) tables(paths,obs,spatial) clinical(path) cbioportal(path)",
    "pp": "concat(sections,library_key) features(mdata,kinds,n_comps)",
    "tl": """praga(mdata,n_domains,mods,use_rep,spatial_key,library_key,epochs,device,rng,key_added)
        annotate(mdata,labels,markers,key,key_added)
        domains(mdata,n_domains,key,restrict_to,key_added)
        mbslc(mdata,n_subtypes,mods,anchors,batch_key,rng,key_added)
        stability(mdata,key) ingest(mdata,reference,key) impute(mdata,mod,key) markers(mdata,groupby)
        survival(mdata,groupby,time,event) clinical(mdata,groupby,variables)
        enrich(mdata,groupby,gene_sets) rename(mdata,key,names)""",
    "get": "modality(mdata,mod)",
    "write": "model(mdata,path,key)",
    "metrics": "agreement(truth,labels) spatial_coherence(mdata,key)",
    "pl": """spatial(mdata,color) neighbors(mdata) weights(mdata) training(mdata) kaplan_meier(mdata,groupby)
        hazards(mdata) clinical(mdata) anchors(mdata) n_clusters(mdata) stability(mdata) volcano(mdata)
        heatmap(mdata) enrichment(mdata)""",
    "datasets": "simulate_tissue(n_obs,rng) simulate_cohort(n_obs,rng) lymph_node()",
}
DEFAULTS = {"rng": 0, "copy": False, "ax": None, "device": "auto", "mods": None}
TAKE_THREE = {"tl.rename", "write.tables"}
RETURN_NEW_DATA = {
    "pp.aggregate",
    "pp.cell_types",
    "pp.histology",
    "tl.signature",
    "pp.concat",
    "tl.impute",
    "tl.ingest_files",
    "tl.praga_files",
}


def test_the_promised_calls_exist():
    for package, calls in PROMISED.items():
        for name, arguments in re.findall(r"(\w+)\((.*?)\)", calls):
            parameters = inspect.signature(FUNCTIONS[f"{package}.{name}"]).parameters
            assert set(filter(None, arguments.split(","))) <= set(parameters), name


@pytest.mark.parametrize("name", FUNCTIONS)
def test_signature(name):
    package, signature = name.partition(".")[0], inspect.signature(FUNCTIONS[name])
    parameters = signature.parameters
    positional = [key for key, p in parameters.items() if p.kind != Parameter.KEYWORD_ONLY]
    assert set(positional[1:]) <= {
        "second",
        "groupby",
        "key",
        "mod",
        "reference",
        "labels",
        "names",
        "path",
        "signature",
    }
    assert len(positional) <= 2 + (name in TAKE_THREE)
    assert not any(p.kind in (Parameter.VAR_KEYWORD, Parameter.VAR_POSITIONAL) for p in parameters.values())
    assert not {"show", "save", "inplace", "seed", "random_state"} & set(parameters)
    if package != "datasets":
        assert all(parameters[key].default == value for key, value in DEFAULTS.items() if key in parameters)
    if package in ("pp", "tl") and name not in RETURN_NEW_DATA:
        assert positional[0] == "mdata" and "copy" in parameters
    if package == "pl":
        assert positional[0] == "mdata" and "ax" in parameters
        assert "Axes" in str(signature.return_annotation)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_docstring(name):
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}$", inspect.getdoc(FUNCTIONS[name]), flags=re.M)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    assert {"Parameters", "Returns", "Examples"} <= set(sections)
    listed = ", ".join(re.findall(r"^\w.*", sections["Parameters"], flags=re.M)).split(", ")
    assert sorted(listed) == sorted(inspect.signature(FUNCTIONS[name]).parameters)
    assert f"mw.{name}(" in sections["Examples"]
