from tests.methods.needs import Needs

NEEDS = {
    "abod": Needs(
        exempt={"tied_rows_share_a_label": "With two locations, no angle varies, so all rows tie."}
    )
}
