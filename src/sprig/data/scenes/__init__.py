"""Procedural scenes: each a pure function of (seed, index), with a caption and a true tree."""

from sprig.data.scenes.generator import (
    SPLITS,
    TIER_MIX,
    Scene,
    make_scene,
    possible_tiers,
    split_scene,
)

__all__ = ["SPLITS", "TIER_MIX", "Scene", "make_scene", "possible_tiers", "split_scene"]
