"""`knn`, `lof` and `db` on all rows of a surveyed table, with the same answers as in memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from farout.methods.base import LARGEST_SCORE
from farout.methods.evidence import Explanation
from farout.methods.model import Model
from farout.methods.proximity.db_blocks import outliers_in_blocks
from farout.neighbors.distance import Distance
from farout.neighbors.index import Index
from farout.report.findings import Findings
from farout.runtime.arrays import Floats, Ints
from farout.runtime.errors import FaroutError
from farout.scale.atlas import Atlas, build_atlas, plan_spill, region_rows
from farout.scale.counts import RuleForAll, db_steps, loneliest
from farout.scale.every import Measure, knn_steps, lof_steps, run_steps
from farout.scale.excerpt import Chosen
from farout.scale.fitting import Recipe
from farout.scale.source import Encoder
from farout.scale.spill import Spill, Spiller, as_matrix, in_key_order, join
from farout.scale.survey import Survey
from farout.scale.top import Leaders, Search, top_rows
from farout.table.blocks import scratch_blocks
from farout.table.encoding import center_and_spread, fit_encoding
from farout.table.matrix import Matrix
from farout.table.parts import Batch
from farout.table.summary import Summary
from farout.table.tally import merge_summaries
from farout.table.wording import counted

_BLOCKS_IN_A_REGION = 2


class _Unscored(Model):
    """A search for the top n leaves the other rows without scores."""

    @property
    def fitted_scores(self) -> Floats:
        if self.known_scores is None:
            raise FaroutError(
                "The cut depends on all scores, and only the highest were found. "
                "Set a threshold, or use `farout score`."
            )
        return self.known_scores


@dataclass(eq=False)
class Exact:
    """The second pass spills the rows by region and settles the scales; the third indexes them."""

    survey: Survey
    recipe: Recipe

    def __post_init__(self) -> None:
        self.job, self.rows = self.survey.source.job, self.survey.source.rows
        self.method: Any = self.recipe.method()
        self.scale = self.recipe.scale or self.method.default_scale
        table, describe = self.survey.table, self.survey.census.features_of
        self.encoding, _ = fit_encoding(table, self.scale, self.recipe.weights, (), describe)
        if not self.encoding.features:
            raise FaroutError(f"{table.source} has no column left to compare rows by.")
        self.k = getattr(self.method, "k", 1)
        if self.rows <= (self.k if self.recipe.name == "knn" else 1):
            raise FaroutError(
                f"{table.source} has {counted(self.rows, 'row')}, too few for {self.recipe.name}. "
                "Every row needs k others, so lower k or give more rows."
            )

    def sample(self) -> Matrix:
        return self.encoding.encode(self.survey.typed(self.survey.cells))

    def model(self) -> Model:
        name, options, weights = self.recipe.name, self.recipe.options, dict(self.recipe.weights)
        model = _Unscored(name, self.method, self.encoding, options, None, self.scale, weights)
        if name == "db" and self.method.contamination is self.method.threshold is None:
            model.known_cut = self.method.default_cut(np.empty(0))
        return model

    def find(self, n: int) -> Findings:
        if self.recipe.name == "db":
            return self._find_by_counts(n)
        if self.recipe.name == "lof":
            atlas, (records, scores) = self.score_all(n)
        else:
            search = Search(n, self.k, self.method.aggregate == "mean")
            atlas, (records, scores) = top_rows(self.job, self._spill, search)
        # Among just their neighbours, the rows get the reasons that they would get among all.
        distinct = self.recipe.name == "lof"
        near = in_key_order(join([records, atlas.around(records, self.k + 1, distinct)]))
        data = as_matrix(near, replace(atlas.like, features=self.encoding.features))
        self.method.index = Index(data, atlas.distance)
        explanations = self.method.explain(data, np.searchsorted(near["key"], records["key"]))
        chosen = Chosen.of(
            self.survey, self.model(), records["key"], np.minimum(scores, LARGEST_SCORE)
        )
        return chosen.findings(explanations, (data, near["key"]))

    def score_all(self, n: int = 1) -> tuple[Atlas, Leaders]:
        """An atlas with the saved scores of all rows, and the n highest."""
        atlas, _ = build_atlas(self.job, self._spill, max(n, self.k) + 1, _nothing)
        steps: dict[str, Measure]
        if self.recipe.name == "db":
            steps = db_steps(self._rule().used_radius, self.rows)
        elif self.recipe.name == "knn":
            steps = knn_steps(self.k, self.method.aggregate == "mean")
        else:
            sites = sum(atlas.sites)
            self.k = self.method.k = self.k if self.k < sites else max(sites // 2, 1)
            self.method.index = Index(self.sample(), atlas.distance)
            steps = lof_steps(self.k)
        return atlas, run_steps(self.job, atlas, steps, n)

    def _find_by_counts(self, n: int) -> Findings:
        if self.method.algorithm in ("auto", "index"):
            atlas, _ = build_atlas(self.job, self._spill, n + 1, _nothing)
            records, scores = loneliest(self.job, atlas, self._rule().used_radius, self.rows, n)
            rows = records["key"]
        else:
            rows, scores = self._in_blocks(n)
        if len(self.survey.rows) < self.rows:
            chosen_too = "The radius, the" if self.method.radius is None else "The"
            self.method.work_done.append(
                f"{chosen_too} nearest rows and the reasons come from a random "
                f"{len(self.survey.rows):,} of the rows. The counts and scores come from all."
            )
        chosen = Chosen.of(self.survey, self.model(), rows, scores)
        explanations: list[Explanation] = []
        if len(rows):
            explanations = self.method.explain_scores(chosen.data, chosen.positions, scores)
        return chosen.findings(explanations, (self.method.index.data, self.survey.rows))

    def _in_blocks(self, n: int) -> tuple[Ints, Floats]:
        """Knorr and Ng's algorithms, on blocks in the file's order. They give only outliers."""
        source, summaries = self.survey.source, list[tuple[Summary, int]]()

        def matrices() -> Iterator[Matrix]:
            for data, summary in source.map(partial(_encoded, self._encoder), "Encoding"):
                summaries.append((summary, len(data)))
                yield data

        room = region_rows(self.job, self.sample(), self.rows)
        with scratch_blocks(
            matrices(), max(room // _BLOCKS_IN_A_REGION, 1), self.job.scratch
        ) as blocks:
            blocks.like = self._rescaled(blocks.like, summaries)
            rule = self._rule()
            algorithm: Any = "cell" if rule.algorithm == "cell" else "block"
            found = outliers_in_blocks(
                blocks, rule.used_radius, rule.used_fraction, rule.metric, algorithm, room
            )
            self.job.passes += found.reads / len(blocks)
        rule.work_done = [found.note, "Only outliers are listed."]
        return found.rows[:n], found.scores[:n]

    @property
    def _encoder(self) -> Encoder:
        return Encoder(self.encoding, self.survey.spelling)

    def _rule(self) -> RuleForAll:
        self.method = rule = RuleForAll.of(self.method, self.sample(), self.rows)
        return rule

    @cached_property
    def _spill(self) -> Spill:
        sample = self.sample()
        if self._is_single_precision():
            sample = replace(sample, numbers=sample.numbers.astype(np.float32))
        distance = Distance.of(sample, self.method.metric)
        spiller = plan_spill(self.job, sample, distance, self.rows, self.k + 2)
        written = self.survey.source.map(partial(_write, self._encoder, spiller), "Sorting")
        numbers, counts, summaries = zip(*written, strict=True)
        like = self._rescaled(spiller.like, list(zip(summaries, map(np.sum, counts), strict=True)))
        spiller = replace(spiller, like=like, distance=Distance.of(like, self.method.metric))
        return Spill(spiller, np.array(numbers), np.array(counts))

    def _rescaled(self, like: Matrix, summaries: list[tuple[Summary, int]]) -> Matrix:
        """Replace the sample's scales with those of all rows."""
        center, spread = center_and_spread(merge_summaries(summaries), self.scale, like.numbers)
        self.encoding = replace(self.encoding, center=center, spread=spread)
        return replace(like, center=center, spread=spread)

    def _is_single_precision(self) -> bool:
        tallies = self.survey.census.tallies
        numbers = [feature for feature in self.encoding.features if not feature.is_category]
        return all(tallies[f.column].types == {pl.Float32()} and f.unit == 1 for f in numbers)


def _nothing(_: object) -> None:
    return None


def _encoded(encode: Encoder, batch: Batch, _: int) -> tuple[Matrix, Summary]:
    data = encode(batch.cells)
    return data.take(slice(None)), data.summary


def _write(
    encode: Encoder, spiller: Spiller, batch: Batch, number: int
) -> tuple[int, Ints, Summary]:
    data, first = encode(batch.cells), batch.cells.first_row
    return number, spiller.write(number, np.arange(first, first + len(data)), data), data.summary
