"""The results that the paper reports (Pikše and Urtans, Tables 1 to 3), and ours beside them."""

from pathlib import Path

import pandas as pd

from bnnoise.methods.registry import label
from bnnoise.plural import counted
from bnnoise.report.runs import RATE, Study
from bnnoise.report.table import Table, number

SERIES = {method: label(method) for method in ("mcd", "vi", "bbb")}
# With two classes, flipping half of the labels leaves no information.
CHANCE_RATE = 0.5


def paper_cells() -> pd.DataFrame:
    """Read the paper's results, with a row for each noise type, method and noise rate."""
    return pd.read_csv(Path(__file__).with_name("paper_tables.csv"))


def compare_with_paper(study: Study) -> tuple[Table, str] | None:
    """Return a table of our accuracies beside the paper's, and a sentence on how close they are.

    The result is None if the study has no informative cell in common with the paper.
    """
    runs = study.frame[study.frame["series"].isin(SERIES.values())]
    keys = ["noise_type", "method", RATE]
    ours = (100 * runs.groupby(keys)["accuracy"].mean()).rename("ours")
    both = paper_cells().rename(columns={"accuracy_percent": "paper"}).join(ours, on=keys)
    both = both[both["noise_type"].isin(study.noise_types)][[*keys, "ours", "paper"]]
    both["difference"] = both["ours"] - both["paper"]
    both["chance"] = (both[RATE] == CHANCE_RATE) & (both["noise_type"] != "features")
    gaps = both["difference"][~both["chance"]].abs().dropna()
    if gaps.empty:
        return None
    ran = both.dropna(subset="ours")
    shown = both[both[RATE].isin(ran[RATE])].merge(ran[["noise_type", "method"]].drop_duplicates())
    rows = []
    for (noise_type, method), cells in shown.groupby(["noise_type", "method"], sort=False):
        row = {"Noise in": noise_type, "Method": SERIES[method]}
        for rate, our_value, paper_value in cells[[RATE, "ours", "paper"]].itertuples(index=False):
            row[study.level_name(rate)] = f"{number(our_value, '.1f')} / {paper_value:.1f}"
        rows.append(row)
    sentence = (
        f"Over {counted(len(gaps), 'cell')} with informative labels, accuracy lies "
        f"{gaps.mean():.2f} points from the paper's on average, and within 2 points in "
        f"{(gaps <= 2).sum()} of them. The settings that the paper leaves open were chosen to "
        "land near its tables."
    )
    if len(ran) < len(paper_cells()):
        sentence += (
            f" These runs fill {len(ran)} of the paper's {len(paper_cells())} cells. To fill all "
            "of them with five seeds, run: bnnoise train experiment=paper"
        )
    note = "With half of the labels flipped, every method is guessing."
    title = "Accuracy (%): ours / the paper's"
    return Table(f"{study.slug}-beside-paper", title, note, pd.DataFrame(rows), both, 2), sentence
