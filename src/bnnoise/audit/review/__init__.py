"""The record of a review: the sheets that went out, and the answers that came back.

- `record` has the entries, which are only ever added, and `journal` keeps them on disk.
- `history` gives each row a lasting key, and `carrying` takes it to a new version of the table,
  whose rows `version_matching` recognises with the help of `row_hashes` and `equal_rows`.
  `former_classes` does the same for its classes.
- `ledger` reads the record for one version, with `opinions` and `sheet_status` as its parts, and
  `measurement` turns it into a confidence interval.
- `handout` picks the rows of a sheet, and `sheet_entry` records the answers on one, after
  `sheet_reader` has read it, and `sheet_lookup` and `row_matching` have found its rows.
- `tolerance` and `sheet_numbers` have what differs for a numeric target.
- `sheets` and `tables` make what people see, and `planning` changes budgets and cancels sheets.
- `first_journal` reads the reviews of version 0.3.0.
"""
