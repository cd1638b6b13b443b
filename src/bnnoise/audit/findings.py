"""What an audit found, as figures, tables and sentences."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from bnnoise.audit.review import SampleInterval, identify
from bnnoise.data.dataset import Dataset
from bnnoise.data.notes import abridge
from bnnoise.inference.checks import rare_classes
from bnnoise.inference.estimate import Estimate

NARROW = 0.05
_ASSUMPTION = (
    "This assumes that some rows are unambiguous, and that their labels go wrong as often as "
    "others of their class."
)


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """`probabilities` are the models' own, out of fold, by model, class and row."""

    dataset: Dataset
    estimate: Estimate
    probabilities: np.ndarray
    sample: pd.DataFrame
    reviewed_rows: int = 0
    review: SampleInterval | None = None

    @cached_property
    def noise_rate(self) -> Interval:
        """The share of wrong labels, with its 95% interval."""
        low, high = self.estimate.interval
        if self.review and self._review_disagrees:
            low, high = min(low, self.review.low), max(high, self.review.high)
        return Interval(self.estimate.rate, low, high)

    @property
    def _review_disagrees(self) -> bool:
        low, high = self.estimate.interval
        return bool(self.review and (self.review.low > high or self.review.high < low))

    @property
    def verdict(self) -> Literal["clean", "noisy", "undetermined"]:
        if self.noise_rate.low > 0:
            return "noisy"
        grounded = self.estimate.informative or self.review
        return "clean" if grounded and self.noise_rate.high <= NARROW else "undetermined"

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Every row, most suspect first."""
        order = np.argsort(-self.estimate.p_wrong, kind="stable")
        suggested = pd.Categorical.from_codes(self.estimate.suggested[order], self.dataset.classes)
        rows = identify(self.dataset, order)
        return rows.assign(suggested=suggested, p_wrong=self.estimate.p_wrong[order])

    def expected_wrong(self, top: int) -> float:
        """How many wrong labels to expect among the `top` most suspect rows."""
        return float(self.rows["p_wrong"].iloc[:top].sum())

    @property
    def review_curve(self) -> dict[int, float]:
        tops = [top for top in (10, 50, 100, 500, 1000, 10_000) if top <= len(self.dataset)]
        return {top: self.expected_wrong(top) for top in tops}

    @property
    def confusion(self) -> pd.DataFrame:
        """Expected rows, by true class (index) and given label (columns)."""
        classes = list(self.dataset.classes)
        return pd.DataFrame(self.estimate.counts, classes, classes)

    @cached_property
    def per_class(self) -> dict[str, dict[str, Any]]:
        """`estimate`, `low` and `high` are the share of a true class that bears another label."""
        counts = self.estimate.counts
        wrong = counts * (1 - np.eye(len(counts)))
        rates = wrong.sum(1) / np.maximum(1, counts.sum(1))
        lows, highs = np.quantile(self.estimate.class_rates, [0.025, 0.975], axis=0)
        classes = self.dataset.classes
        return {
            name: {
                "rows": rows,
                "estimate": float(rates[index]),
                "low": float(min(lows[index], rates[index])) if self.noise_rate.low else 0.0,
                "high": float(max(highs[index], rates[index])),
                "wrong_among_given": float(wrong[:, index].sum() / max(1, rows)),
                "confused_with": classes[wrong[index].argmax()] if wrong[index].max() > 1 else None,
            }
            for index, (name, rows) in enumerate(self.dataset.class_counts.items())
        }

    @cached_property
    def warnings(self) -> list[str]:
        dataset, found = self.dataset, self.dataset.warnings
        if (sampler := self.estimate.diagnostics) and sampler.poor:
            found.append(
                f"The sampler's chains mixed poorly ({sampler}), so the interval is rough. "
                "Compare it with another seed's."
            )
        if not self.estimate.informative:
            found.append("The features do not predict the label, so the rows' chances say little.")
        rare = np.array(dataset.classes)[rare_classes(dataset.labels, len(dataset.classes))]
        if len(rare):
            names = abridge([repr(str(name)) for name in rare], 6)
            found.append(f"Too few rows to learn {names}: these labels can look wrong when right.")
        if (copies := pd.Series(dataset.row_hashes).duplicated().sum()) > len(dataset) / 10:
            found.append(
                f"{copies:,} rows repeat another's features. If they are copies, labels and all, "
                "the interval is too narrow."
            )
        if self._review_disagrees:
            found.append(
                "The review contradicts the model, so the interval is widened. Trust the review."
            )
        if self.reviewed_rows and not self.review:
            found.append(
                "The answers do not cover the start of this seed's random sample, so there is no "
                "interval free of the model."
            )
        return found

    @property
    def headline(self) -> str:
        rate, low, high = self.noise_rate
        if self.verdict == "undetermined":
            return f"Anywhere from {low:.1%} to {high:.1%} of the labels may be wrong (95%)."
        return (
            f"About {rate:.1%} of the labels are wrong: {rate * len(self.dataset):,.0f} of "
            f"{len(self.dataset):,} rows (95% interval {low:.1%} to {high:.1%})."
        )

    @property
    def explanation(self) -> str:
        if self.verdict != "undetermined":
            return _ASSUMPTION
        return (
            "The audit needs some rows to be unambiguous, and finds too few to tell wrong labels "
            "from overlapping classes. A review of the random sample can settle it."
        )

    @property
    def review_sentence(self) -> str:
        if not (review := self.review):
            return ""
        return (
            f"The review alone found {review.wrong} wrong in {review.rows} random rows: "
            f"{review.low:.1%} to {review.high:.1%} (95%, with no model)."
        )

    def summary(self) -> str:
        lines = [
            f"Verdict: {self.verdict}. {self.headline}",
            self.explanation,
            self.review_sentence,
        ]
        if self.verdict == "noisy":
            worst = sorted(self.per_class.items(), key=lambda item: -item[1]["estimate"])[:5]
            lines += [
                f"  true {name}: {each['estimate']:.1%} mislabelled ({each['low']:.1%} to "
                f"{each['high']:.1%}), most often as {each['confused_with']}"
                for name, each in worst
                if each["confused_with"]
            ]
            top = min(100, len(self.dataset))
            lines.append(f"Expect {self.expected_wrong(top):.0f} wrong among the top {top} rows.")
        return "\n".join([*filter(None, lines), *(f"Warning: {each}" for each in self.warnings)])

    def __repr__(self) -> str:
        return self.summary()

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": 1,
            "table": self.dataset.name,
            "target": self.dataset.target,
            "rows": len(self.dataset),
            "classes": self.dataset.class_counts,
            "features": list(self.dataset.kinds),
            "noise_rate": self.noise_rate._asdict(),
            "verdict": self.verdict,
            "assumption": _ASSUMPTION,
            "warnings": self.warnings,
            "notes": list(self.dataset.notes),
            "per_class": self.per_class,
            "confusion": self.confusion.round(2).to_dict("index"),
            "expected_wrong_in_top": self.review_curve,
            "reviewed_rows": self.reviewed_rows,
            "review": asdict(self.review) if self.review else None,
            "sampler": sampler.metrics() if (sampler := self.estimate.diagnostics) else None,
        }
