from tests.methods.needs import Needs

_TWO_LOCATIONS = {"tied_rows_share_a_label": "Two locations mirror each other, so all rows tie."}

NEEDS = {
    "lof": Needs(exempt=_TWO_LOCATIONS),
    "cof": Needs(exempt=_TWO_LOCATIONS),
    # With a small k, many usual rows tie with a far one at an in-degree of 0.
    "odin": Needs(settings={"k": 20}, exempt=_TWO_LOCATIONS),
}
