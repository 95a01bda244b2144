"""The default method with no options: accuracy, reasons, false alarms and time."""

import numpy as np
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.preprocessing import OneHotEncoder

import farout
from benchmarks import trades
from benchmarks.accuracy import measure, measure_peer
from benchmarks.harness import data_path, heading, row, timed

TOP = 20
CHANGED = {
    "huge_amount": {"amount"},
    "negative": {"amount"},
    "meal_at_flight_price": {"amount"},
    "tax_mismatch": {"tax"},
    "city_country": {"city", "country"},
    "rare_category": {"pay"},
    "night_weekend": {"submitted"},
    "sentinel": {"days_to_approve"},
    "odd_qty": {"qty"},
    "blank_amount": {"amount"},
}


def forest_scores(data, jobs=None):
    """scikit-learn's forest, with text one-hot encoded."""
    if isinstance(data, pl.DataFrame):
        text = data.select(pl.col(pl.String)).columns
        one_hot = (OneHotEncoder(sparse_output=False, dtype=np.float32), text)
        data = make_column_transformer(one_hot, remainder="passthrough").fit_transform(data)
    return -IsolationForest(random_state=0, n_jobs=jobs).fit(data).score_samples(data)


def labelled_sets():
    heading("auto: mean ROC-AUC / average precision", ["Data", "auto", "scikit-learn's forest"])

    def show(name, *results):
        row([name, *("{:.3f} / {:.3f}".format(*np.mean(each, axis=0)) for each in results)])

    ours, theirs = measure(lambda X: farout.score(X, "auto")), measure_peer(forest_scores)
    show("ADBench, 43 sets", list(ours.values()), list(theirs.values()))
    ours, theirs = [], []
    for path in sorted(data_path("mixed").glob("*.csv")):
        frame = pl.read_csv(path, infer_schema_length=None)
        labels = frame.drop_in_place("outlier")
        scores = farout.score(path, "auto", ignore="outlier"), forest_scores(frame)
        for results, each in zip((ours, theirs), scores, strict=True):
            results.append((roc_auc_score(labels, each), average_precision_score(labels, each)))
    show("Mixed, 6 sets", ours, theirs)


def show_planted(name, findings, keys, changed):
    found = [i for i, key in enumerate(keys) if key in changed]
    blamed = ({reason.column for reason in findings.reasons[i][:2]} for i in found)
    right = sum(bool(columns & changed[keys[i]]) for i, columns in zip(found, blamed, strict=True))
    row([name, len(found), right])


def planted_tables():
    columns = ["Table", "Planted rows in the top 20", "Changed column in the first two reasons"]
    heading("auto: tables with 20 planted errors", columns)
    march, april = data_path("claims/march.csv"), data_path("claims/april.csv")
    truth = pl.read_csv(data_path("claims/truth.csv")).rows()
    changed = {claim: CHANGED[kind] for claim, kind in truth}
    for name, findings in {
        "Claims, March": farout.find(march, TOP, "auto"),
        "Claims, April": farout.find(april, TOP, "auto"),
        "Claims, April under March's model": farout.find(
            april, TOP, model=farout.Auto().fit(march)
        ),
    }.items():
        show_planted(name, findings, findings.ids, changed)
    for make in (trades.freight, trades.clinic):
        for seed in (101, 102, 103):
            frame, planted = make(seed)
            findings = farout.find(frame, TOP, "auto")
            changed = {row: {column} for row, column in planted.items()}
            show_planted(f"{make.__name__}, seed {seed}", findings, findings.rows.tolist(), changed)


def categories(rng, rows, columns):
    shares = 1 / np.arange(1, 9)
    drawn = rng.choice(8, (columns, rows), p=shares / shares.sum())
    labels = pl.Series([f"type {letter}" for letter in "abcdefgh"])
    return pl.DataFrame({f"c{j}": labels.gather(codes) for j, codes in enumerate(drawn)})


def clean_tables():
    sizes = (1000, 20_000)
    heading("auto: rows flagged in clean tables", ["Table", *(f"{n:,} rows" for n in sizes)])
    rng = np.random.default_rng(0)
    for name, make in {
        "Gaussian": lambda n, d: rng.normal(size=(n, d)),
        "Log-normal": lambda n, d: rng.lognormal(size=(n, d)),
        "Categorical": lambda n, d: categories(rng, n, d),
    }.items():
        shares = (
            np.mean([farout.Auto().fit(make(n, d)).labels_ == -1 for d in (2, 5, 10, 20)])
            for n in sizes
        )
        row([name, *(f"{share:.3%}" for share in shares)])


def million_rows():
    rng, rows = np.random.default_rng(0), 1_000_000
    numbers = np.exp(rng.normal(size=(rows, 12)) @ rng.normal(0, 0.2, (12, 12)))
    frame = pl.DataFrame(numbers).hstack(categories(rng, rows, 8))
    heading("auto: a million rows, 12 numbers and 8 categories", ["auto, s", "Forest, s", "Ratio"])
    ours = timed(lambda: farout.find(frame, method="auto").reasons, budget=4)[0]
    theirs = timed(lambda: forest_scores(frame, jobs=-1), budget=4)[0]
    row([ours, theirs, theirs / ours])


def main():
    labelled_sets()
    planted_tables()
    clean_tables()
    million_rows()
