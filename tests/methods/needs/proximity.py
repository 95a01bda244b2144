from tests.methods.needs import Needs

NEEDS = {
    name: Needs(
        exempt={"tied_rows_share_a_label": "Two locations mirror each other, so all rows tie."}
    )
    for name in ("lof", "cof", "odin")
}
