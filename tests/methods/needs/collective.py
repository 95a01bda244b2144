import polars as pl

from tests.methods.needs import Needs

_STRETCH = "A row is scored by the stretch around it, not alone."
_TOGETHER = "Only rows that are strange together score above 0."

NEEDS = {
    "discord": Needs(
        settings={"window": 4, "time": "t", "normalize": False},
        extend=lambda frame: frame.with_columns(t=pl.int_range(pl.len())),
        array_settings={"window": 3},
        exempt=dict.fromkeys(
            [
                *("batches", "beyond_the_fitted_range", "change_in_a_constant_column"),
                *("unseen_category", "tied_rows_share_a_label"),
                *("check_methods_sample_order_invariance", "check_methods_subset_invariance"),
            ],
            _STRETCH,
        ),
    ),
    "collective": Needs(
        exempt=dict.fromkeys(
            [
                *("far_row", "far_row_is_labelled", "blame", "duplicates", "unseen_category"),
                *("lone_value_in_a_column_of_zeros", "change_in_a_constant_column"),
                *("tied_rows_share_a_label", "find_agrees_with_score"),
                *("check_outliers_fit_predict", "check_outliers_train"),
            ],
            _TOGETHER,
        ),
    ),
}
