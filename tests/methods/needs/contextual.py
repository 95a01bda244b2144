import polars as pl

from tests.methods.needs import Needs

_ONLY_EVENTS = "Only the order of events is judged, never the values of other columns."
_IN_SEQUENCE = "An event is judged by the rows before it in its sequence."
_SEQUENCE = Needs(
    settings={"event": "step", "by": "case", "time": "at"},
    extend=lambda frame: frame.with_columns(
        step=pl.format("step {}", pl.int_range(pl.len()) % 4),
        case=pl.int_range(pl.len()) // 8,
        at=pl.int_range(pl.len()),
    ),
    exempt=dict.fromkeys(
        [
            *("far_row", "blame", "lone_value_in_a_column_of_zeros", "beyond_the_fitted_range"),
            *("change_in_a_constant_column", "unseen_category", "far_row_is_labelled"),
            *("tied_rows_share_a_label", "blame_for_a_broken_relation"),
        ],
        _ONLY_EVENTS,
    )
    | dict.fromkeys(["duplicates", "batches", "sklearn"], _IN_SEQUENCE),
)

NEEDS = {
    "group": Needs(
        settings={"context": "site"},
        extend=lambda frame: frame.with_columns(site=pl.int_range(pl.len()) % 2),
        array_settings={"context": 0},
    ),
    "markov": _SEQUENCE,
    "automaton": _SEQUENCE,
}
