"""The flags that say how to read a table and its labels, for every command that takes one."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

from bnnoise.cli.parsing import flag_adder

SOURCES = (
    "a CSV or other text, Excel, Parquet, ARFF, JSON or .npz file, a folder of images, "
    "sklearn:NAME or openml:ID"
)


class _OneOrSeveral(argparse.Action):
    """Store a flag's value, or the list of its values if the flag is repeated."""

    def __call__(
        self, parser: object, namespace: argparse.Namespace, value: Any, flag: str | None = None
    ) -> None:
        earlier = getattr(namespace, self.dest)
        if earlier is not None:
            value = [*earlier, value] if isinstance(earlier, list) else [earlier, value]
        setattr(namespace, self.dest, value)


def add_labelled_table(parser: argparse.ArgumentParser) -> None:
    """Add the table's argument, and the flags that `audit` and `fit` share."""
    parser.add_argument("file", nargs="?", help=f"the labelled table: {SOURCES}")
    add = flag_adder(parser)
    add("--target COLUMN", "the column of labels", "none; needed unless the source names one")
    tasks = ["classification", "regression"]
    add("--task", "whether the target holds classes or numbers", "detected", choices=tasks)
    add_tolerance(parser, "0, or that of the review that goes on")
    add("--id COLUMN", "the column that names the rows in the results; it is not a feature")
    add("--reviewed FILE", "a review sheet with answers; repeat for several", action="append")
    add(
        "--no-cells",
        "do not look for wrong cells",
        "they are checked",
        dest="cells",
        action="store_false",
    )
    add("--seed N", "the seed of every random choice", type=int, default=0)
    add("--workers N", "how many processes to use", "one for each core, if memory allows", type=int)

    add = flag_adder(parser.add_argument_group("what else you know about the rows"))
    add_list = partial(add, nargs="+", action="extend", default=[])
    add(
        "--answers FILE",
        "annotations: a table with the columns row (or id), annotator and label, a labelling "
        "tool's export, or a folder with a file for each annotator; repeat for several",
        action=_OneOrSeveral,
    )
    add_list("--answer-columns COLUMN", "the columns of annotations, one for each annotator")
    add("--annotator COLUMN", "the column that says who gave each row's label")
    add("--probabilities FILE", "your model's out-of-sample probabilities, a column for each class")
    add("--group COLUMN", "the column whose equal values, such as a patient, keep rows in one fold")

    add = flag_adder(parser.add_argument_group("choosing the features"))
    add_list = partial(add, nargs="+", action="extend", default=[])
    add_list("--drop COLUMN", "the columns to leave out of the features")
    add_list("--keep COLUMN", "the columns to use as features although they look like ids")
    add_list("--categorical COLUMN", "the columns to read as categories, such as numeric codes")
    add_list("--text COLUMN", "the columns to read as free text, besides those that are detected")
    add("--keep-case", "tell labels and categories apart by case", "off", action="store_true")
    add(
        "--embedder NAME",
        "a pretrained model that embeds the images or else the text; pixels uses none",
        "facebook/dinov2-small for photos, and none for text",
    )
    add("--image-size N", "learn from the pixels, resized to N by N", type=int)
    add_file_options(parser)


def add_model_and_rows(parser: argparse.ArgumentParser, rows: str) -> None:
    """Add the arguments and the flags that `predict` and `check` share."""
    parser.add_argument("model", type=Path, help="the folder that `bnnoise fit` wrote")
    parser.add_argument("file", help=f"{rows}: {SOURCES}")
    add = flag_adder(parser)
    add("--id COLUMN", "the column that names the rows", "the training table's, or one called id")
    add(
        "--trust NAME",
        "the code that a network or classifier of your own may import; the error names it",
        nargs="+",
        action="extend",
        default=[],
    )
    add("--config-dir DIR", "the folder with that code, as it was given to `bnnoise fit`")
    add_file_options(parser)


def add_tolerance(parser: argparse.ArgumentParser, unset: str) -> None:
    """Add the flag that says how far off a number counts as wrong."""
    text = "how far off a number counts as wrong, in the target's unit or as in 5%%"
    flag_adder(parser)("--tolerance SIZE", text, unset)


def add_file_options(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Add the flags that say how a file was saved, and return their group."""
    group = parser.add_argument_group("reading the file")
    add = flag_adder(group)
    detected = partial(add, unset="detected")
    detected("--header", "whether the first line has the columns' names", choices=["true", "false"])
    detected("--sheet NAME", "the workbook's sheet, by name or by position from 1")
    add("--encoding NAME", "the encoding of a text file, such as cp1252 or utf-16", default="utf-8")
    detected("--delimiter CHARACTER", r"what separates the columns; \t is a tab", type=_with_tabs)
    detected("--decimal", "the decimal mark, as in 1.5 or in 1,5", choices=["point", "comma"])
    detected("--day-first", "whether 01/02/2024 is 1 February", choices=["true", "false"])
    add("--image COLUMN", "the column that holds the paths of images")
    add("--image-folder DIR", "the folder at which those paths start", "that of the table's file")
    add("--device NAME", "where an embedder runs, such as cuda, cuda:1 or mps", "cpu")
    return group


def _with_tabs(text: str) -> str:
    return text.replace(r"\t", "\t")
