import polars as pl

from tests.methods.needs import Needs

_ONLY_LABELS = "A classifier finds what its labels describe, and nothing else that is strange."


def with_labels(frame):
    """The rows highest in column a are outliers. Of the others, every third is known."""
    is_high = pl.col("a").rank("min", descending=True) <= pl.len() // 20 + 1
    return frame.with_columns(
        known=pl.when(is_high).then(1).when(pl.col("a").rank("dense") % 3 == 1).then(0)
    )


def with_normal_labels(frame):
    is_middling = pl.all_horizontal(pl.col(pl.Float64).rank("min") <= 0.8 * pl.len(), True)
    return frame.with_columns(known=pl.when(is_middling).then(0))


NEEDS = {
    "supervised": Needs(
        settings={"labels": "known", "folds": 2},
        extend=with_labels,
        exempt=dict.fromkeys(
            (
                "far_row",
                "blame",
                "duplicates",
                "lone_value_in_a_column_of_zeros",
                "beyond_the_fitted_range",
                "change_in_a_constant_column",
                "unseen_category",
                "clean_data",
                "tied_rows_share_a_label",
            ),
            _ONLY_LABELS,
        )
        | {"sklearn": "Its checks fit without labels, or with labels of many classes."},
    ),
    "semisupervised": Needs(
        settings={"labels": "known"},
        extend=with_normal_labels,
        exempt={"sklearn": "Its checks fit without labels, or with labels of many classes."},
    ),
}
