"""Finds non-technical losses in a power utility's records, and says why.

The functions load when first used, so that the command line starts at once.
"""

from pathlib import Path

from midas_es.common.errors import InputError as InputError
lazy from midas_es.api.analysis import analyze as analyze
lazy from midas_es.api.analysis import explain as explain
lazy from midas_es.api.authoring import check as check
lazy from midas_es.api.authoring import facts as facts
lazy from midas_es.api.authoring import fmt as fmt
lazy from midas_es.api.authoring import init as init
lazy from midas_es.api.authoring import notes as notes
lazy from midas_es.api.campaign import campaign as campaign
lazy from midas_es.api.evaluation import evaluate as evaluate
lazy from midas_es.api.history import export as export
lazy from midas_es.api.history import performance as performance
lazy from midas_es.api.history import record as record
lazy from midas_es.api.maia import attributes as attributes
lazy from midas_es.api.maia import limits as limits
lazy from midas_es.api.mining import mine as mine
lazy from midas_es.api.simulation import simulate as simulate

# In a checkout, engine, kb, miners and reports are siblings of this package. Git may not create their links.
if ((_root := Path(__file__).parents[1]) / "pyproject.toml").is_file():
    __path__.append(str(_root))
