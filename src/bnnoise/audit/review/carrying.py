"""Carrying a review over to a new version of its table."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bnnoise.audit.inputs.original_table import Original
from bnnoise.audit.review.former_classes import joint_classes, joint_values, renamed_classes
from bnnoise.audit.review.handout import random_sample
from bnnoise.audit.review.history import (
    ABSENT,
    History,
    Version,
    batch_code,
    first_keys,
    relabelled_rows,
    table_name,
)
from bnnoise.audit.review.ledger import Ledger
from bnnoise.audit.review.record import name_from
from bnnoise.audit.review.row_hashes import fingerprints, has_copy, unique_pairs
from bnnoise.audit.review.version_matching import match_rows
from bnnoise.audit.shared import AuditLike
from bnnoise.data.dataset import Dataset
from bnnoise.plural import counted

# New rows join the newest batch while it is smaller than this, and nobody has sampled it.
_SMALL_BATCH = 100
_RECENT_VERSIONS = 3
CHANGES = "Since the previous audit"


def find_earlier_rows(previous: AuditLike, dataset: Dataset, original: Original) -> np.ndarray:
    """Return each row's position in the previous audit's history, or `ABSENT` for a new row."""
    before, old = previous.ledger.history, previous.dataset
    if dataset.target.casefold() != old.target.casefold() or dataset.task != old.task:
        return np.full(len(dataset), ABSENT)
    table = table_name(dataset, original)
    same_ids = old.ids is None or dataset.ids is None or np.array_equal(old.ids, dataset.ids)
    if table == before.table and same_ids:
        return np.arange(len(dataset))
    found = np.full(len(dataset), ABSENT)
    if version := next((each for each in before.earlier[::-1] if each.table == table), None):
        rows = np.flatnonzero(version.positions != ABSENT)
        found[version.positions[rows]] = rows
        return found
    found = match_rows(old, previous.original, dataset, original)
    # A row that was removed from an even earlier version may have come back.
    new, removed = np.flatnonzero(found == ABSENT), np.flatnonzero(before.fingerprints)
    if len(removed):
        pairs = unique_pairs(before.fingerprints[removed], fingerprints(dataset, original, new))
        found[new[pairs[1]]] = len(before) + removed[pairs[0]]
    return found


def carried_over(audit: AuditLike, previous: AuditLike, earlier_rows: np.ndarray) -> AuditLike:
    """Return a fresh audit with the previous one's review, and a note of what has changed."""
    ledger = previous.full_ledger
    if previous.ledger.history.version != audit.ledger.history.version or (
        previous.shared.seed != audit.shared.seed
    ):
        # Someone may be filling in the previous review.csv, which its seed can no longer tell.
        rows = previous.dataset.places(previous.sample["row"].to_numpy())
        guesses, seed = previous.clues.first_guess, previous.shared.seed
        ledger = ledger.with_entries([random_sample(ledger.history, rows, guesses, seed)])
    # Another audit that was derived from the previous one may have taken some sheets back.
    audit.shared.handed_out.update(previous.shared.handed_out)
    audit.shared.returned.update(previous.shared.returned)
    previous = replace(previous, ledger=ledger)
    history = _carried_history(previous, audit, earlier_rows)
    if note := _describe_changes(previous, history):
        audit = replace(audit, dataset=replace(audit.dataset, notes=(*audit.dataset.notes, note)))
    return audit.with_ledger(Ledger(ledger.record, history))


def _carried_history(previous: AuditLike, audit: AuditLike, earlier_rows: np.ndarray) -> History:
    """Continue the previous audit's history with a new version, whose rows have been matched."""
    before: History = previous.ledger.history
    dataset, tolerance = audit.dataset, audit.ledger.history.tolerance
    table, (labels, names) = table_name(dataset, audit.original), dataset.coded
    gone = np.setdiff1d(np.arange(len(before.keys)), earlier_rows)
    # For each row of the new history, its position in the old one.
    source = np.append(earlier_rows, gone)
    is_new = source == ABSENT
    classes, recode = (joint_values if tolerance else joint_classes)(names, before.classes)
    renamed = {} if tolerance else renamed_classes(before, dataset, earlier_rows, recode)
    for former, name in renamed.items():
        recode[before.classes.index(former)] = classes.index(name)

    step = name_from(table, before.version, len(before.keys))
    code = batch_code(step)
    batch = _batch_of_new_rows(previous, code)
    is_new_batch = is_new.any() and batch == code
    just_removed, long_gone = gone[gone < len(before)], gone[gone >= len(before)]
    history = History(
        table=table,
        classes=classes,
        class_count=len(classes if tolerance else names),
        numbers=dataset.rows,
        keys=np.where(is_new, first_keys(step, len(source)), before.keys[source]),
        batches=np.where(is_new, batch, before.batches[source]),
        labels=np.append(labels, np.full(len(gone), ABSENT)),
        batch_order=(*before.batch_order, code) if is_new_batch else before.batch_order,
        earlier_tables=tuple(dict.fromkeys([*before.earlier_tables, before.table])),
        renamed=renamed,
        tolerance=tolerance,
        fingerprints=np.append(
            fingerprints(previous.dataset, previous.original, just_removed),
            before.fingerprints[long_gone - len(before)],
        ),
    )

    earlier = [_moved(each, source, recode) for each in _versions_in_use(previous)]
    if tolerance:
        earlier = [_without_small_changes(each, history) for each in earlier]
        relabelled = _revalued(previous, earlier_rows, earlier[-1].labels, history, dataset.voted)
    else:
        relabelled = _relabelled(previous, earlier_rows, earlier[-1].labels, dataset, recode)
    _count_as_corrected(earlier, relabelled, history.labels)
    older = before.relabelled.assign(when_asked=recode[before.relabelled["when_asked"]])
    older.index = history.positions(before.keys[older.index])
    return replace(
        history,
        earlier=tuple(each for each in earlier if each.name != history.version),
        relabelled=pd.concat([older.drop(relabelled.index, errors="ignore"), relabelled]),
    )


def _versions_in_use(previous: AuditLike) -> list[Version]:
    """Return the versions that a sheet may still be from, and last the previous audit's own."""
    history: History = previous.ledger.history
    # Every audit has a random sample, and few of them ever come back.
    names = {each.name for each in history.earlier[-_RECENT_VERSIONS:]} | {
        status.sheet.version
        for status in previous.ledger.sheets.values()
        if status.is_begun or status.sheet.medium != "random sample"
    }
    p_wrong = np.append(previous.estimate.p_wrong, np.zeros(len(history.keys) - len(history)))
    earlier = [each for each in history.earlier if each.name in names - {history.version}]
    return [*earlier, replace(history.today, p_wrong=p_wrong)]


def _moved(version: Version, source: np.ndarray, recode: np.ndarray) -> Version:
    """Return a version for the new history, whose rows were at `source` in the old one."""
    is_new = source == ABSENT
    return Version(
        name=version.name,
        labels=recode[np.where(is_new, ABSENT, version.labels[source])],
        p_wrong=np.where(is_new, 0, version.p_wrong[source]).astype(np.float32),
        positions=np.where(is_new, ABSENT, version.positions[source]).astype(np.int32),
    )


def _describe_changes(previous: AuditLike, history: History) -> str:
    """Say what has changed since the previous audit, or return "" if nothing has."""
    before = previous.ledger.history
    if history.table == before.table or not history.earlier:
        return ""
    count = len(history)
    labels_before = history.earlier[-1].labels[:count]
    kept = labels_before != ABSENT
    changes = {
        "new": int((~kept).sum()),
        "removed": len(before) - int(kept.sum()),
        "with another label": int((labels_before != history.labels[:count])[kept].sum()),
    }
    parts = [f"{number:,} {change}" for change, number in changes.items() if number]
    same = counted(int(kept.sum()), "row")
    note = f"{CHANGES}: {', '.join([f'{same} recognised', *parts])}."
    for former, name in history.renamed.items():
        if former not in before.renamed:
            note += f" Answers that name the class {former!r} now count for {name!r}."
    positions = history.earlier[-1].positions[:count][kept]
    if previous.dataset.ids is None and (np.diff(positions) < 0).any():
        answered = np.intersect1d(previous.ledger.answered[0], positions)
        if len(answered) and (copies := int(_is_copy(previous.original)[answered].sum())):
            rows = counted(copies, "answered row has", "answered rows have")
            note += (
                f" The order has changed, and {rows} an exact copy, to which the answer may have "
                "gone. An id column prevents that."
            )
    return note


def _is_copy(original: Original) -> np.ndarray:
    """Return a mask of the dataset's rows that equal another one in every cell."""
    cells = original.frame.iloc[original.rows].drop(columns=list(original.vectors))
    mixed = {name: str for name, kind in cells.dtypes.items() if kind.kind == "O"}
    return has_copy(pd.util.hash_pandas_object(cells.astype(mixed), index=False).to_numpy())


def _batch_of_new_rows(previous: AuditLike, code: int) -> int:
    """Return the batch that new rows go into: a small one that is still open, or else their own."""
    history = previous.ledger.history
    newest = history.batch_order[-1]
    is_small = len(history.batch_rows.get(newest, ())) < _SMALL_BATCH
    strata = previous.ledger.measurement.strata
    is_sampled = any(each.batch == newest and each.measured for each in strata)
    return newest if len(history.batch_order) > 1 and is_small and not is_sampled else code


def _relabelled(
    previous: AuditLike,
    source: np.ndarray,
    labels_before: np.ndarray,
    dataset: Dataset,
    recode: np.ndarray,
) -> pd.DataFrame:
    """Describe the labels that have just changed, as `History.relabelled` does.

    A label that follows the previous audit's corrected table is as doubtful as it was there. Any
    other counts as corrected, except as often as such changes go against the reviewers' answers.
    """
    was = labels_before[: len(dataset)]
    rows = np.flatnonzero((was != ABSENT) & (was != dataset.labels))
    old, labels = source[rows], dataset.labels[rows]
    answers = np.array([previous.ledger.answers.get(row, ABSENT) for row in old.tolist()], int)
    is_answered = answers >= 0
    by_user = (labels != recode[previous.best_labels[old]]) & (not dataset.voted)
    contradicts = labels[is_answered] != recode[answers[is_answered]]
    old_classes = np.full(len(recode) + len(dataset.classes), ABSENT)
    old_classes[recode[: len(previous.dataset.classes)]] = range(len(previous.dataset.classes))
    old_class = old_classes[labels]
    p_right = np.where(old_class < 0, 0, previous.chance_of(old_class.clip(min=0), old))
    doubt = np.where(by_user, contradicts.sum() / max(1, len(contradicts)), 1 - p_right)
    return relabelled_rows(rows, doubt, by_user, np.where(is_answered, was[rows], ABSENT))


def _without_small_changes(version: Version, history: History) -> Version:
    """Give a version today's numbers wherever its own were within the tolerance of them."""
    assert history.tolerance
    then, today = history.values[version.labels], history.values[history.labels]
    is_same = history.tolerance.allows(then, today)
    return replace(version, labels=np.where(is_same, history.labels, version.labels))


def _revalued(
    previous: AuditLike,
    source: np.ndarray,
    labels_before: np.ndarray,
    history: History,
    voted: bool,
) -> pd.DataFrame:
    """Return what `_relabelled` does, for a numeric target."""
    assert history.tolerance
    was, labels = labels_before[: len(history)], history.labels[: len(history)]
    rows = np.flatnonzero((was != ABSENT) & (was != labels))
    old, values = source[rows], history.values[labels[rows]]
    answers = np.array([previous.ledger.numbers.get(row, np.nan) for row in old.tolist()], float)
    is_answered = ~np.isnan(answers)
    by_user = ~history.tolerance.allows(values, previous.best_values[old]) & (not voted)
    contradicts = ~history.tolerance.allows(values, answers)[is_answered]
    of_user = contradicts.sum() / max(1, len(contradicts))
    doubt = np.where(by_user, of_user, previous.best_values_doubt[old])
    return relabelled_rows(rows, doubt, by_user, np.where(is_answered, was[rows], ABSENT))


def _count_as_corrected(earlier: list[Version], changed: pd.DataFrame, labels: np.ndarray) -> None:
    """Note, in place, that the labels which the user has corrected were wrong."""
    corrected = changed[changed["by_user"]]
    rows, doubt = corrected.index.to_numpy(), corrected["doubt"].to_numpy()
    for version in earlier:
        differs = (version.labels[rows] != labels[rows]) & (version.labels[rows] != ABSENT)
        version.p_wrong[rows[differs]] = 1 - doubt[differs]
