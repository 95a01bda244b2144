"""Order the evidence of several members, and name each kind of oddity."""

from dataclasses import replace

import numpy as np

from farout.methods.evidence import Between, Evidence, Explanation, Oddity, Remark, Share
from farout.runtime.arrays import Floats
from farout.table.features import Feature

_ORDINARY = 1.0  # Nine rows in ten score less.
_LEAST_CAUSE = 2.0
_ECHO, _TRIFLING = 0.8, 0.15  # Shares of a larger contribution.


def counted_once(features: tuple[Feature, ...], contributions: Floats) -> Floats:
    """The parts of one column, such as a date's hour and weekday, share the largest of theirs."""
    for column in {feature.column for feature in features if feature.part != "value"}:
        positions = [j for j, feature in enumerate(features) if feature.column == column]
        parts = contributions[:, positions]
        shrink = parts.max(axis=1) / np.maximum(parts.sum(axis=1), 1e-300)
        contributions[:, positions] = parts * shrink[:, None]
    return contributions


def causes_first(
    outline: Explanation, evidence: list[Evidence], position_of: dict[int, int]
) -> Explanation:
    """A wild value also upsets each prediction made from it. Such echoes rank below their cause."""
    causes = {
        id(item.feature): item.contribution
        for item in evidence
        if item.oddity == "extreme value" and item.contribution > _LEAST_CAUSE
    }
    contributions, ranked = outline.contributions.copy(), []
    for item in evidence:
        echoed = [causes[id(given)] for given, _ in item.given if id(given) in causes]
        if echoed and id(item.feature) not in causes:
            item = replace(item, contribution=min(item.contribution, _ECHO * max(echoed)))
            contributions[position_of[id(item.feature)]] = item.contribution
        ranked.append(item)
    ranked.sort(key=lambda item: -item.contribution)
    if ranked and ranked[0].oddity == "odd combination" and contributions.sum() < _ORDINARY:
        ranked = [replace(ranked[0], usual=Remark("nothing much sets this row apart"), oddity="")]
    kept = [item for item in ranked if item.contribution >= _TRIFLING * ranked[0].contribution]
    return replace(outline, contributions=contributions, evidence=kept)


def oddity_of(item: Evidence) -> Oddity:
    if isinstance(item.usual, Between):
        return "extreme value"
    if not isinstance(item.usual, Share):
        return "odd combination"
    labels = item.feature.labels
    is_blank = item.value >= 0 and labels[int(item.value)] is None if labels else True
    return "odd blank" if is_blank else "rare category"
