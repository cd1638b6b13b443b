"""The paper's own figures: Pikše and Urtans, Tables 1 to 3."""

from pathlib import Path

import pandas as pd

from bnnoise.methods.registry import label
from bnnoise.report.runs import Study
from bnnoise.report.table import Table, number

SERIES = {method: label(method) for method in ("mcd", "vi", "bbb")}
# With two classes, flipping half of the labels leaves no information.
CHANCE_RATE = 0.5


def paper_cells() -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_name("paper_tables.csv"))


def beside_paper(study: Study) -> tuple[Table, str] | None:
    """Our cells beside the paper's, and a sentence on how near they lie."""
    runs = study.frame[study.frame["series"].isin(SERIES.values())]
    keys = ["noise_type", "method", "noise_rate"]
    ours = (100 * runs.groupby(keys)["accuracy"].mean()).rename("ours")
    both = paper_cells().rename(columns={"accuracy_percent": "paper"}).join(ours, on=keys)
    both = both[both["noise_type"].isin(study.noise_types)][[*keys, "ours", "paper"]]
    both["difference"] = both["ours"] - both["paper"]
    both["chance"] = (both["noise_rate"] == CHANCE_RATE) & (both["noise_type"] != "features")
    gaps = both["difference"][~both["chance"]].abs().dropna()
    if gaps.empty:
        return None
    ran = both.dropna(subset="ours")
    shown = both[both[keys[2]].isin(ran[keys[2]])].merge(ran[keys[:2]].drop_duplicates())
    rows = [
        {"Noise in": noise_type, "Method": SERIES[method]}
        | {
            study.level_name(cell.noise_rate): f"{number(cell.ours, '.1f')} / {cell.paper:.1f}"
            for cell in cells.itertuples()
        }
        for (noise_type, method), cells in shown.groupby(keys[:2], sort=False)
    ]
    sentence = (
        f"Over the {len(gaps)} cells that are not chance, accuracy lies {gaps.mean():.2f} points "
        f"from the paper's on average, and within 2 points in {(gaps <= 2).sum()}."
    )
    if len(ran) < (count := len(paper_cells())):
        sentence += (
            f" These runs fill {len(ran)} of the paper's {count} cells. To fill all, with five "
            "seeds: bnnoise train experiment=paper"
        )
    note = "With half the labels flipped, any result is chance."
    title = "Accuracy (%): ours / the paper's"
    return Table(f"{study.slug}-beside-paper", title, note, pd.DataFrame(rows), both, 2), sentence
