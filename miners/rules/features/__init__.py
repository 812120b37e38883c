"""Candidate features for rule mining, each with the wording of the rules that test it."""

from midas_es.miners.rules.features.candidates import CandidateFeature, build_candidate_features

__all__ = ["CandidateFeature", "build_candidate_features"]
