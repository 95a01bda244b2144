from tests.methods.needs import Needs

_OWN_UNITS = "The statistic divides by the mean, so it is in the columns' own units."
_TEXTBOOK_CUT = Needs(exempt={"clean_data": "Its textbook cut flags a fixed share of normal rows."})

NEEDS = {
    "chi2": Needs(exempt=dict.fromkeys(["units", "offsets", "extreme_units"], _OWN_UNITS)),
    "zscore": _TEXTBOOK_CUT,
    "iqr": _TEXTBOOK_CUT,
    "mahalanobis": _TEXTBOOK_CUT,
}
