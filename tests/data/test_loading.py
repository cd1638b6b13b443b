import gzip
import hashlib
import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bnnoise import InputError, load_table
from bnnoise.data import read_options
from bnnoise.data.io.sources import MUSHROOM

SIZES = [1200.5 + 7.25 * (row * 7 % 30) for row in range(30)]
FRAME = pd.DataFrame(
    {"size": SIZES, "town": ["Rīga", "New York", "Oslo"] * 10, "outcome": ["stay", "leave"] * 15}
)
CLEAN = FRAME.to_csv(index=False)
HEADER, *LINES = CLEAN.splitlines()


@pytest.fixture
def read(tmp_path):
    def read(text, target="outcome", **options):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return load_table(path, target, **options)

    return read


def lines(*parts):
    return "\n".join(parts) + "\n"


def with_column(values, name="extra"):
    return FRAME.assign(**{name: (list(values) * 30)[:30]}).to_csv(index=False)


def assert_is_the_clean_table(dataset):
    assert dataset.class_counts == {"leave": 15, "stay": 15}
    assert dataset.features.shape == (30, 2)
    assert dataset.features.iloc[:, 0].tolist() == SIZES
    assert dataset.features.iloc[:, 1].tolist() == FRAME["town"].tolist()


def test_mushroom_is_the_uci_file():
    digest = hashlib.sha256(MUSHROOM.read_bytes()).hexdigest()
    assert digest == "e65d082030501a3ebcbcd7c9f7c71aa9d28fdfff463bf4cf4716a3fe13ac360e"
    mushroom = load_table()
    assert mushroom.class_counts == {"e": 4208, "p": 3916}
    assert list(mushroom.kinds.values()) == ["categorical"] * 22


SAVED_WAYS = {
    "semicolons and quotes": FRAME.to_csv(index=False, sep=";", quoting=1),
    "mark, decimal commas, CRLF": "\ufeff"
    + FRAME.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n"),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "runs of spaces": CLEAN.replace(",", "   ").replace("New York", '"New York"'),
    "title": lines("Survey 2024", "", CLEAN),
    "padded title": lines("Survey,,", ",,", CLEAN),
    "separator hint": lines("sep=;", CLEAN.replace(",", ";")),
    "second title and header": lines(HEADER, *LINES[:9], ",,", "Part two,,", HEADER, *LINES[9:]),
    "units": lines(HEADER, "kg,,", *LINES),
    "totals": CLEAN + "Total,,\n",
    "only the header ends in a comma": lines(HEADER + ",", *LINES),
    "every line ends in a comma": CLEAN.replace("\n", ",\n"),
    "saved index": FRAME.to_csv(),
    "R's row names": FRAME.to_csv(index_label=False),
    "numeric id": with_column([n * 7919 % 1009 for n in range(30)], "patient_id"),
    "text id": with_column([f"AB{n}_X" for n in range(30)], "sample"),
    "counter": with_column(range(100, 130), "n"),
    "padded labels in any case": CLEAN.replace("stay\n", " STAY  \n", 3),
    "decomposed accent": CLEAN.replace("ī", "i\u0304", 1),
    "thousands": FRAME.assign(size=[f"{size:,}" for size in SIZES]).to_csv(index=False),
}


@pytest.mark.parametrize("way", SAVED_WAYS)
def test_files_as_people_save_them(read, way):
    assert_is_the_clean_table(read(SAVED_WAYS[way]))


@pytest.mark.parametrize("text", [CLEAN, lines(*LINES)], ids=["header", "no header"])
def test_target_by_position(read, text):
    assert_is_the_clean_table(read(text, 3))


def test_headerless_categories_with_the_target_in_the_middle(read):
    dataset = read(lines(*["a x ?", "b y c", "a x d", "? y c"] * 5), 2)
    assert dataset.class_counts == {"x": 10, "y": 10}
    assert dataset.features.isna().sum().tolist() == [5, 5]


def test_other_formats(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    FRAME.set_axis(range(5, 35)).to_parquet(tmp_path / "t.parquet")
    with pd.ExcelWriter(tmp_path / "t.XLSX", engine="openpyxl") as book:
        FRAME.to_excel(book, sheet_name="data", index=False, startrow=2)
        FRAME[:4].to_excel(book, sheet_name="notes", index=False)
    rows = [f"{size},\t'{town}', {outcome}" for size, town, outcome in FRAME.to_numpy()]
    declarations = ["@ATTRIBUTE size\tREAL", "@attribute town {Rīga, 'New York',Oslo}"]
    arff = ["% note", "@RELATION t", *declarations, "@attribute outcome {stay,leave}", "@DATA"]
    (tmp_path / "t.arff").write_bytes("\r\n".join([*arff, *rows, "%"]).encode())
    for source in [*tmp_path.iterdir(), FRAME]:
        dataset = load_table(source, "outcome")
        assert_is_the_clean_table(dataset)
        assert dataset.content_hash == load_table(FRAME, "outcome").content_hash
    assert len(load_table(tmp_path / "t.XLSX", "outcome", sheet="notes")) == 4


@pytest.mark.parametrize("target", ["outcome", 3])
def test_a_cover_sheet_is_passed_over(tmp_path, target):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["Label"], "": ["outcome"]}).to_excel(book, sheet_name="cover")
        pd.DataFrame().to_excel(book, sheet_name="empty")
        FRAME.to_excel(book, sheet_name="data", index=False)
    assert_is_the_clean_table(load_table(tmp_path / "t.xlsx", target))


def test_bundled_set_by_name():
    assert list(load_table("sklearn:iris").class_counts.values()) == [50, 50, 50]


def test_openml_is_read_through_the_cache(tmp_path, monkeypatch):
    arff = b"@relation t\n@attribute x numeric\n@attribute y {a,b}\n@data\n" + b"1.5,a\n2,b\n" * 5
    description = {"id": "7", "name": "t", "version": "1", "format": "ARFF", "file_id": "9"}
    description |= {
        "description": "",
        "status": "active",
        "url": "http://127.0.0.1/data/v1/download/9/t.arff",
    }
    description["md5_checksum"] = hashlib.md5(arff).hexdigest()
    plain = {"is_ignore": "false", "is_row_identifier": "false", "number_of_missing_values": "0"}
    features = [
        {"index": "0", "name": "x", "data_type": "numeric", "is_target": "false", **plain},
        {"index": "1", "name": "y", "data_type": "nominal", "is_target": "true", **plain},
    ]
    replies = {
        "data/7": {"data_set_description": description},
        "features/7": {"data_features": {"feature": features}},
        "qualities/7": {"data_qualities": {"quality": []}},
    }

    def stand_in(request):
        found = [reply for end, reply in replies.items() if request.full_url.endswith(end)]
        response = io.BytesIO(json.dumps(found[0]).encode() if found else arff)
        response.info = dict
        return response

    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))
    for opener in (stand_in, lambda request: pytest.fail("the cache was not used")):
        monkeypatch.setattr("sklearn.datasets._openml.urlopen", opener)
        assert load_table("openml:7").class_counts == {"a": 5, "b": 5}


def test_none_and_na_are_names_but_not_numbers(read):
    frame = FRAME.assign(town=["None", "NA", "Oslo"] * 10, outcome=["None", "NA"] * 15)
    frame["size"] = ["NA", "@", "_", *SIZES[3:]]
    dataset = read(frame.to_csv(index=False))
    assert dataset.class_counts == {"NA": 15, "None": 15}
    assert dataset.kinds == {"size": "numeric", "town": "categorical"}
    assert dataset.features.isna().sum().tolist() == [3, 0]


def test_unlabelled_rows_are_set_aside_and_keep_their_numbers(read):
    dataset = read(lines(HEADER, LINES[0], "5,Oslo,", "", "6,Oslo,?", *LINES[1:]))
    assert_is_the_clean_table(dataset)
    assert dataset.rows[:3].tolist() == [1, 4, 5]
    assert "Warning: set aside 2 unlabelled rows: data row 2, 3." in dataset.describe()


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        (["TRUE", "false"], "boolean", ["true", "false"]),
        (["(1,200.50)", "3.5-", "($7)", "(2%)", "4"], "numeric", [-1200.5, -3.5, -7, -2, 4]),
        (["2", "4", "more"], "categorical", ["2", "4"]),
        (["1970-01-02", "1970-02-01 12:00"], "date", [1, 31.5]),
        (["02/01/1970", "31/01/1970"], "date", [1, 30]),
        (["1/2/1970", "1/31/1970"], "date", [1, 30]),
        (["2 Jan 1970", "1 Feb 1970"], "date", [1, 31]),
        (["$1,200", "$35"], "numeric", [1200, 35]),
        (["12%", "−3.5%"], "numeric", [12, -3.5]),
        (["1.234,5", "2.000"], "numeric", [1234.5, 2000]),
        ([*np.arange(20) / 8, *["refused"] * 10], "mixed", [0, 0.125]),
    ],
)
def test_column_kinds(read, values, kind, expected):
    dataset = read(with_column(values))
    assert dataset.kinds["extra"] == kind
    assert dataset.features["extra"][: len(expected)].tolist() == expected


def test_options_settle_what_is_ambiguous(read):
    dates = with_column(["01/02/1970", "03/04/1970"])
    thousands = lines("n;outcome", *["1.234;a", "950;b"] * 5)
    for text, cause in ((dates, "day or the month"), (thousands, "decimals or thousands")):
        with pytest.raises(InputError, match=cause):
            read(text)
    assert read(dates, day_first=True).features["extra"][0] == 31
    assert read(dates, day_first=False).features["extra"][0] == 1
    assert read(thousands, decimal="comma").features["n"][0] == 1234
    assert_is_the_clean_table(read(CLEAN.encode("utf-16"), encoding="utf-16"))
    chosen = read(with_column(range(30)), drop="town", keep=["extra"], categorical=[1])
    assert chosen.kinds == {"size": "categorical", "extra": "numeric"}


@pytest.mark.parametrize(
    ("text", "target", "cause"),
    [
        (lines(HEADER, *LINES[:9], "", "1,stay", *LINES[9:]), "outcome", "line 12 has 2 fields"),
        (lines(HEADER, *LINES, "1,a,b,stay"), "outcome", "line 32 has 4 fields"),
        (lines(*LINES[:5], "17", *LINES[5:]), 3, "line 6 has 1 field, not 3"),
        (lines(HEADER, *LINES[:3], '1,Oslo,"stay', *LINES), "outcome", "line 5"),
        (CLEAN.replace("leave", "Stay"), "outcome", "one class"),
        (HEADER, "outcome", "no rows"),
        ("", "outcome", "no rows"),
        (CLEAN, "outcom", "Did you mean 'outcome'"),
        (CLEAN, 0, "from 1 to 3"),
        (CLEAN, None, "Name the column of labels"),
        (CLEAN.encode("utf-16"), "outcome", "data.encoding"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_refusals_name_the_cause(read, text, target, cause):
    with pytest.raises(InputError, match=cause):
        read(text, target)


@pytest.mark.parametrize("limit", ["ROWS", "COLUMNS", "CELLS", "BYTES"])
def test_limits(read, monkeypatch, limit):
    monkeypatch.setattr(read_options, f"MOST_{limit}", 2)
    with pytest.raises(InputError, match="past the limit of 2"):
        read(CLEAN)


def test_unpacked_size_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(read_options, "MOST_BYTES", 100_000)
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("sheet.xml", "0" * 200_000)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress((b"a" * 9999 + b",b\n") * 2000))
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="unpacked bytes"):
            load_table(path, 1)


@given(
    st.lists(st.floats(-1e9, 1e9), min_size=30, max_size=30),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("|", ".")]),
)
def test_numbers_survive_any_dialect(tmp_path_factory, numbers, dialect):
    path = tmp_path_factory.mktemp("dialect") / "t.csv"
    FRAME.assign(extra=numbers).to_csv(path, index=False, sep=dialect[0], decimal=dialect[1])
    assert load_table(path, "outcome", keep="extra").features["extra"].tolist() == numbers
