from tests.methods.needs import Needs

_BY_RANK = "Ranges go by rank, so a far value is only one of the top range."

NEEDS = {
    "subspace": Needs(
        exempt={"tied_rows_share_a_label": "Its detector, lof, ties two mirrored locations."}
    ),
    "grid": Needs(
        exempt={
            **dict.fromkeys(["far_row", "far_row_is_labelled", "blame", "duplicates"], _BY_RANK),
            "lone_value_in_a_column_of_zeros": "Chance puts few rows in a rare value's cubes.",
            "tied_rows_share_a_label": "One column has no cube sparser than chance.",
        }
    ),
    "abod": Needs(
        exempt={"tied_rows_share_a_label": "With two locations, no angle varies, so all rows tie."}
    ),
}
