"""Puts the report together, and writes its files."""

import io
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from bnnoise.output import figures, page
from bnnoise.output.folders import write_files
from bnnoise.output.text import markdown, to_csv
from bnnoise.report import accuracy, winners
from bnnoise.report.claims import claims
from bnnoise.report.look import looks
from bnnoise.report.metric import Metric, chosen_metric
from bnnoise.report.paper import beside_paper
from bnnoise.report.plots import Drawn, Plots, mean_ranks
from bnnoise.report.runs import NOISE_TYPES, RATE, Runs, Study, collect, studies
from bnnoise.report.table import Table
from bnnoise.study.result import StoredRun

PARTS = ("tables", "figures")


@dataclass
class Section:
    """`headline` tables are those worth printing. `pictures` are captions, images and widths."""

    title: str
    slug: str
    sentences: list[str]
    tables: list[Table]
    headline: list[Table]
    pictures: list[tuple[str, bytes, float]] = field(default_factory=list)


@dataclass
class Report:
    """The first `leading` sections sum up the others, if there are any such."""

    sections: list[Section] = field(default_factory=list)
    leading: int = 0
    notes: list[str] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)

    @property
    def overview(self) -> list[Section]:
        summaries = self.sections[: self.leading]
        return summaries + [s for s in self.sections[self.leading :] if s.headline]

    def add(self, section: Section, drawn: "Plots | list[Drawn]") -> None:
        self.sections.append(section)
        for table in section.tables:
            self.files[f"tables/{table.slug}.csv"] = to_csv(table.numbers)
            self.files[f"tables/{table.slug}.tex"] = table.latex().encode()
        for name, caption, figure in drawn:
            image, pdf = page.png(figure), io.BytesIO()
            # The layout is settled by now, and working it out is most of the cost.
            figure.set_layout_engine("none")
            figure.savefig(pdf, format="pdf")
            self.files[f"figures/{section.slug}-{name}.png"] = image
            self.files[f"figures/{section.slug}-{name}.pdf"] = pdf.getvalue()
            section.pictures.append((caption, image, figure.get_figwidth()))

    def write(self, folder: Path) -> dict[str, str]:
        """Also removes what an earlier report left there. Returns the name that each file got."""
        return write_files(folder, self.files, tidied=PARTS)


def build(
    stored: list[StoredRun],
    draws: Callable[[str], list[float]],
    spread: str | None = None,
    x: str | None = None,
    metric: str = "accuracy",
    better: str | None = None,
) -> Report:
    runs = collect(stored)
    axis = _axis(runs, x)
    found = studies(runs, axis, chosen_metric(runs.frame, runs.metrics, metric, better))
    look = looks(pd.concat([study.frame[["method", "series"]] for study in found]))
    report = Report(notes=[f"{len(runs.frame):,} finished run(s).", *runs.notes])
    if others := [key for key in runs.swept() if key not in (axis, RATE)]:
        report.notes.append(f"Also swept, and never averaged over: {', '.join(others)}. See --x.")
    summed_up = set()
    with figures.style():
        for title, slug, group in winners.comparable(found):
            tables, sentences, ranks = winners.over_tables(group, slug)
            if tables:
                report.add(
                    Section(title, slug, sentences, tables, tables[:1]), [mean_ranks(ranks, look)]
                )
                report.leading += 1
                summed_up |= {study.slug for study in group}
        for study in tqdm(found, "Drawing", unit="section", disable=None, leave=False):
            its_spread = spread or accuracy.default_spread(study)
            section = _section(study, its_spread)
            if study.slug in summed_up and not study.replicates_paper:
                section.headline = []
            report.add(section, Plots(study, look, its_spread, runs.curves, draws))
    report.files["runs.csv"] = to_csv(runs.frame)
    report.files["tables.md"] = _markdown(report).encode()
    report.files["report.html"] = page.render("report.html", report=report, look=look)
    return report


def _axis(runs: Runs, chosen: str | None) -> str:
    """The noise rate, unless the user names another setting or swept only another."""
    if chosen:
        return runs.column(chosen)
    swept = [key for key in runs.swept() if key != "noise.code"]
    return swept[0] if len(swept) == 1 and not swept[0].startswith("method.") else RATE


def _section(study: Study, spread: str) -> Section:
    if study.metric != Metric():
        means, (paired, sentences) = accuracy.intervals(study), winners.on_one_table(study)
        return Section(study.title, study.slug, sentences, [means, *paired], [means])
    kinds = NOISE_TYPES if study.replicates_paper else study.noise_types
    layouts = {kind: accuracy.paper_layout(study, kind, spread) for kind in kinds}
    tables = [*layouts.values(), accuracy.intervals(study)]
    paired, sentences = winners.on_one_table(study)
    if study.replicates_paper and (beside := beside_paper(study)):
        tables.append(beside[0])
        sentences.append(beside[1])
    tables += [*paired, *accuracy.robustness(study), *filter(None, [claims(study)])]
    headline = [layouts[kind] for kind in study.noise_types]
    return Section(study.title, study.slug, sentences, tables, headline)


def _markdown(report: Report) -> str:
    parts = ["# Results\n", markdown(" ".join(report.notes)) + "\n"]
    for section in report.sections:
        parts.append(f"## {markdown(section.title)}\n")
        parts.append("".join(f"- {markdown(sentence)}\n" for sentence in section.sentences))
        parts += [table.markdown() for table in section.tables]
    return "\n".join(parts)
