"""How time and memory grow with the rows of a table, and with the runs in a store.

python benchmarks/scale.py [--only rows|audit|labels|predict|report] [--columns 100]
"""

import argparse
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from common import BNNOISE, measure, scratch
from pyarrow.csv import write_csv

from bnnoise import load_audit
from bnnoise.review.server import make_app
from bnnoise.review.session import Session


def write_table(path: Path, rows: int, columns: int) -> None:
    """Three classes, numbers and a few categories, one column of which has 5,000."""
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=rows)
    table = {f"x{n}": rng.normal(2.5 * (labels == n), 1).round(5) for n in range(columns - 4)}
    for levels in (3, 8, 20, 5000):
        table[f"kind{levels}"] = np.char.add("k", rng.integers(levels, size=rows).astype(str))
    table["class"] = (labels + (rng.random(rows) < 0.1) * rng.integers(1, 3, rows)) % 3
    write_csv(pa.table(table), path)


def review(folder: Path) -> dict[str, float]:
    """Seconds to learn from a sheet, and from an answer on the page to its next row."""
    audit = load_audit(folder)
    client, waits = make_app(Session(audit, folder)).test_client(), []
    shown = client.post("/api/state", json={}).json["row"]
    for _ in range(60):
        time.sleep(0.3)
        started = time.perf_counter()
        answer = {"row": shown["row"], "answer": shown["given"]}
        shown = client.post("/api/answer", json=answer).json["row"]
        waits.append(time.perf_counter() - started)
    sheet, started = audit.to_review(200).assign(true_label="ok"), time.perf_counter()
    audit.with_answers(sheet)
    learning = time.perf_counter() - started
    return {"with_answers": learning, "next row": np.median(waits), "slowest next row": max(waits)}


def rows(columns: int, methods: tuple[str, ...]) -> None:
    train = [*BNNOISE, "train", "data.path=t.csv", "data.target=class", "noise.rate=0.2"]
    commands = {name: [*train, f"method={name}"] for name in methods}
    commands["audit"] = [*BNNOISE, "audit", "t.csv", "--target", "class"]
    found = {}
    for count in (100_000, 1_000_000):
        with scratch() as folder:
            write_table(folder / "t.csv", count, columns)
            if methods:
                measure([*BNNOISE, "train", "data=iris", "method=vi"], folder)
            figures = {name: measure(command, folder) for name, command in commands.items()}
            figures |= {name: (each, np.nan) for name, each in review(folder / "audit").items()}
            found[f"{count:,} rows"] = pd.DataFrame(figures, ["seconds", "GB"]).T
    small, large = found.values()
    print(pd.concat(found | {"growth": large / small}, axis=1).round(3).to_string())


def write_texts(path: Path, rows: int) -> None:
    """Forty words from a Zipf vocabulary of 50,000, a few of them typical of the class."""
    rng = np.random.default_rng(0)
    letters = rng.choice(list("etaoinshrdlucmfw"), (50_000, 9))
    words = np.array(["".join(word[: 3 + at % 7]) for at, word in enumerate(letters)])
    labels, drawn = rng.integers(4, size=rows), rng.zipf(1.15, (rows, 40)) % len(words)
    drawn[:, :4] = 100 + 4 * rng.integers(200, size=(rows, 4)) + labels[:, None]
    given = np.where(rng.random(rows) < 0.1, rng.integers(4, size=rows), labels)
    pd.DataFrame({"text": map(" ".join, words[drawn]), "class": given}).to_csv(path, index=False)


def write_answers(folder: Path, count: int) -> None:
    """Five answers a row from 1,000 annotators, for five classes and ten numbers."""
    rng, rows = np.random.default_rng(0), np.arange(count) // 5
    truth, who = rng.integers(5, size=count // 5), rng.integers(1000, size=count)
    guessing = rng.random(count) < rng.beta(2, 5, 1000)[who]
    labels = np.where(guessing, rng.integers(5, size=count), truth[rows])
    answers = pd.DataFrame({"row": rows + 1, "annotator": who, "label": labels})
    answers.to_csv(folder / "answers.csv", index=False)
    table = {f"x{n}": rng.normal(1.5 * (truth == n), 1).round(5) for n in range(10)}
    pd.DataFrame(table).to_csv(folder / "t.csv", index=False)


def texts_and_answers() -> None:
    audit, found = [*BNNOISE, "audit", "t.csv"], {}
    for size, share in (("a tenth", 10), ("whole", 1)):
        with scratch() as folder:
            write_texts(folder / "t.csv", 100_000 // share)
            figures = {"100,000 texts": measure([*audit, "--target", "class"], folder)}
        with scratch() as folder:
            write_answers(folder, 1_000_000 // share)
            figures["a million answers"] = measure([*audit, "--answers", "answers.csv"], folder)
        found[size] = pd.DataFrame(figures, ["seconds", "GB"]).T
    growth = found["whole"] / found["a tenth"]
    print(pd.concat(found | {"growth": growth}, axis=1).round(2).to_string())


def predictions(columns: int) -> None:
    """Ten rows take the least of three tries, as does the import of the method's library."""
    libraries = {"noise_aware": "sklearn.ensemble, torch", "mcd": "torch", "vi": "pymc"}
    libraries["boosting"], found = "sklearn.ensemble", {}
    with scratch() as folder:
        for name, count in (("ten", 10), ("t", 5000), ("million", 1_000_000)):
            write_table(folder / f"{name}.csv", count, columns)
        measure([*BNNOISE, "audit", "t.csv", "--target", "class"], folder)
        for method, library in libraries.items():
            measure([*BNNOISE, "fit", "audit", "--method", method], folder)
            predict, load = (
                [*BNNOISE, "predict", "model"],
                [sys.executable, "-c", f"import {library}"],
            )
            tries = [
                [measure(c, folder)[0] for c in ([*predict, "ten.csv"], load)] for _ in range(3)
            ]
            found[method] = [*np.min(tries, axis=0), *measure([*predict, "million.csv"], folder)]
    names = ["ten rows", "its library's import", "a million rows", "their GB"]
    print(pd.DataFrame(found, names).T.round(2).to_string())


def add_seeds(database: Path, seeds: range) -> None:
    """Copies the runs of seed 0, as stand-ins for other seeds' runs."""
    with closing(sqlite3.connect(database)) as store, store:
        first = "SELECT run_uuid FROM params WHERE key = 'seed' AND value = '0'"
        for table in ("runs", "params", "tags", "metrics", "latest_metrics"):
            store.execute(
                f"CREATE TEMP TABLE copy AS SELECT * FROM {table} WHERE run_uuid IN ({first})"
            )
            for seed in seeds:
                store.execute("UPDATE copy SET run_uuid = ? || substr(run_uuid, 7)", [f"{seed:06}"])
                if table == "params":
                    store.execute("UPDATE copy SET value = ? WHERE key = 'seed'", [str(seed)])
                store.execute(f"INSERT INTO {table} SELECT * FROM copy")
            store.execute("DROP TABLE copy")


def report() -> None:
    sweep = ["data=iris", "method=mcd,bbb", "noise.rate=0,0.1,0.2,0.3,0.4"]
    with scratch() as folder:
        measure([*BNNOISE, "train", "-m", *sweep], folder)
        seconds = []
        for seeds in (range(1, 50), range(50, 500)):
            add_seeds(folder / "mlruns" / "mlflow.db", seeds)
            seconds.append(measure([*BNNOISE, "report"], folder)[0])
            runs = len(pd.read_csv(folder / "reports" / "runs.csv"))
            print(f"report on {runs} runs: {seconds[-1]:.1f} s")
    print(f"growth: {seconds[1] / seconds[0]:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["rows", "audit", "labels", "predict", "report"])
    parser.add_argument("--columns", type=int, default=100)
    args = parser.parse_args()
    if args.only in (None, "labels"):
        texts_and_answers()
    if args.only in (None, "rows", "audit"):
        rows(args.columns, () if args.only == "audit" else ("mcd", "bbb", "vi"))
    if args.only in (None, "predict"):
        predictions(args.columns)
    if args.only in (None, "report"):
        report()
