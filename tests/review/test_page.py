"""The review page in a real browser, on a desktop and on a phone."""

import json

import pandas as pd
import pytest
from tests.audit.cases import regional
from tests.cells.cases import patients
from tests.helpers import HOSTILE
from tests.released.usage import review_server
from tests.review import cases
from tests.review.window import CONTROL

from bnnoise import audit_labels

pytestmark = pytest.mark.slow
on_desktop = pytest.mark.parametrize("screen", ["desktop"])


def class_button(name, within="#classes"):
    return f"{within} button:has(.name:text-is('{name}'))"


def test_the_first_screen_is_clear_and_the_name_is_remembered(site):
    site.serve(cases.three_classes(), reviewer="lead")
    window = site.visit()
    assert window.page.input_value("#name") == "lead"
    for words in ("saved at once", "stop at any time", "Measure", "Fix", "Check"):
        assert words in window.text("#welcome")
    assert window.in_view("#start")

    window.start("first")
    assert window.texts("#goals button") == ["Measure", "Fix", "Check"]
    assert (window.text("#counts"), window.box("#bar-done")["width"]) == ("0 of 200 answered", 0)
    assert " of " not in window.text("#row")
    assert all(window.in_view(each) for each in ("#cells dd", "#classes", "#skip", "#said"))
    assert window.scrolling_areas() == []
    row = window.answer("1")
    assert window.text("#counts") == "1 of 200 answered"

    window.page.evaluate("sessionStorage.clear()")
    window.visit(site.url)
    assert window.text("#who") == "You: first"
    assert (site.saved("first"), site.saved("lead")) == ({row: "c1"}, {})


def test_a_slip_gives_one_answer_and_a_quick_typist_loses_none(site):
    site.serve(cases.three_classes())
    window = site.open()
    expected = {window.row: "c2"}
    window.click(class_button("c2"))
    window.click_again(after=0.15)
    assert site.saved() == expected
    expected[window.row] = "c2"
    window.click_again(after=0.5)

    expected[window.answer("0")] = "c0"
    window.press("0", after=0.03)
    window.press("0", "0", after=0.5, held=True)
    expected[window.answer("1", release=False)] = "c1"
    window.press("2", after=0.04)
    assert site.saved() == expected

    for key in "000":
        expected[window.answer(key, after=0.25)] = "c0"
    for key in "121":
        expected[window.answer(key, after=0.05)] = f"c{key}"
    assert site.saved() == expected
    assert len(expected) == 10


@on_desktop
def test_a_key_before_the_next_row_shows_answers_nothing_and_says_so(site):
    site.serve(cases.three_classes())
    window, held = site.open(), []
    row = window.row
    window.page.route("**/api/answer", lambda route: held.append(route))
    with window.page.expect_request("**/api/answer"):
        window.page.keyboard.press("1")
    window.page.keyboard.press("2")
    assert "did not count" in window.text("#said")
    (route,) = held
    route.continue_()
    window.settle()
    assert window.text("#said").startswith("Saved") and "did not count" in window.text("#said")
    assert site.saved() == {row: "c1"}


def test_the_classes_0_and_1_are_their_own_keys(site):
    site.serve(cases.zero_and_one())
    window = site.open()
    expected = {window.answer("1"): "1", window.answer("0"): "0"}
    window.press("2")
    assert site.saved() == expected


@on_desktop
def test_a_key_never_reads_as_another_class(site):
    site.serve(cases.three_classes())
    page = site.visit().page
    keys = {
        ("bill", "bug"): "12",
        ("1", "2", "3"): "123",
        ("L", "M", "S"): "lms",
        ("2 stars", "3 stars"): "23",
        ("-1", "0", "1"): "a01",
        ("-1", "0"): "a0",
        ("1", "10", "2"): "ab2",
        ("10", "20", "a few"): "bcd",
        ("A", "a"): "12",
        ("B", "other"): "b1",
    }
    script = "async (names) => (await import('./static/keys.js')).classKeys(names).join('')"
    assert {names: page.evaluate(script, list(names)) for names in keys} == keys


def test_an_answer_from_ten_rows_ago_is_changed_alone_after_a_restart(site):
    site.serve(cases.three_classes())
    window = site.open()
    window.press("#", *"hard", "Enter")
    rows = [window.answer("0") for _ in range(10)]
    waiting = window.row

    site.serve(cases.three_classes())
    window = site.open()
    window.click("#history")
    assert window.texts("#items .number") == [f"Row {row:,}" for row in reversed(rows)]
    assert window.scrolling_areas() == []
    window.click("#items li:last-child button")
    assert (window.row, window.page.input_value("#comment")) == (rows[0], "hard")
    window.click(class_button("c2"))
    assert site.saved() == dict.fromkeys(rows, "c0") | {rows[0]: "c2"}
    assert window.texts("#items li:first-child :is(b, q)") == ["c2", "hard"]

    window.click("#undo")
    assert site.saved() == dict.fromkeys(rows, "c0")
    window.click("#measure")
    assert window.row == waiting


def test_skipped_rows_return_and_the_page_says_what_they_cost(site):
    site.serve(cases.three_classes().with_budget(20))
    window = site.open()
    skipped = sorted(window.answer("ArrowRight") for _ in range(2))
    for _ in range(18):
        state = site.session.state("measure")["row"]
        site.session.answer(state["row"], state["given"])
    window.visit(site.url)

    assert window.text("#counts") == "18 of 20 answered"
    assert "2 skipped rows widen the interval by" in window.text("#skips")
    assert "You skipped this row" in window.text("#banner")
    assert [window.answer("ArrowRight"), window.answer("1")] == skipped
    assert window.text("#done-title") == "Only 1 skipped row is left"
    assert "1 skipped row widens the interval by" in window.text("#done-text")

    window.click("#done .primary")
    assert window.answer("1") == skipped[0]
    assert window.text("#done-title") == "The measurement is complete"
    assert (window.text("#counts"), window.shows("#skips")) == ("20 of 20 answered", False)
    window.click("text=Continue beyond the plan")
    assert window.row not in site.saved()


def test_two_windows_that_answer_one_row_are_both_told(site):
    site.serve(cases.three_classes())
    one, other = site.open(), site.open()
    row = one.answer("0")
    assert other.answer("1") == row
    assert f"Another window had answered row {row:,} with “c0”" in other.text("#notices")
    one.come_back()
    assert "Its answer, “c1”, replaces yours" in one.text(".notice")

    one.click("#undo")
    assert (one.text("#said"), site.saved()) == ("Nothing was undone.", {row: "c1"})
    other.click("#undo")
    assert site.saved() == {row: "c0"}


def test_no_slip_of_the_hand_destroys_anything(site):
    site.serve(cases.letters())
    window = site.open()
    expected = {window.answer("S"): "S", window.answer("u"): "U"}
    window.press("4", "Backspace", "Backspace", "Escape", "Enter")
    window.page.focus("#undo")
    window.press(" ")
    assert site.saved() == expected

    # A deliberate undo brings the row back with its comment, and leaves Space to answer it.
    row = window.answer("#", *"odd", "Enter", "b")
    window.page.focus("#undo")
    window.press("Enter")
    assert (site.saved(), window.row) == (expected, row)
    assert window.page.input_value("#comment") == "odd"
    window.press(" ")
    assert site.saved().keys() == {*expected, row}
    window.press("z", modifiers=CONTROL)
    assert site.saved() == expected


def test_of_26_classes_the_likely_ones_are_at_hand_and_a_key_accepts(site):
    audit = cases.letters()
    site.serve(audit)
    window = site.open(goal="fix")
    row, classes = window.row, audit.dataset.classes
    given, suggested = classes[audit.dataset.labels[row - 1]], classes[audit.rivals[row - 1]]
    assert window.texts("#classes .name")[:2] == [given, suggested]
    assert window.in_view("#classes") and window.in_view("#row")
    assert window.scrolling_areas() == []
    if site.screen == "phone":
        assert window.box("#classes")["y"] > window.page.viewport_size["height"] / 2
    window.press("Enter")

    second = window.row
    if site.screen == "phone":
        window.click("#other")
    assert window.in_view(class_button("Z", "#all-classes"))
    window.click(class_button("Z", "#all-classes"))
    assert site.saved() == {row: suggested, second: "Z"}
    assert window.in_view("#row")


def test_a_hundred_classes_are_found_by_name_and_text_stays_text(site):
    site.serve(cases.hundred_classes())
    window = site.open(HOSTILE[:30], "fix")
    assert all(HOSTILE in window.text(part) for part in ("#cells", "#all-classes"))
    assert window.scrolling_areas() == []
    expected = {
        window.answer("S", "Enter"): "Sun",
        window.answer("U", "Enter"): "Upper 7",
        window.answer(*"kind 7", "Enter"): "kind 7",
    }
    window.press("7", "Backspace", "Backspace", "Enter", *"none", "Enter")
    assert site.saved(HOSTILE[:30]) == expected

    window.page.fill("#comment", HOSTILE)
    window.click("#wrong")
    window.click("#history")
    assert HOSTILE in window.text("#items q") and "class unknown" in window.text("#items b")
    assert window.page.locator("script").count() == 1
    assert window.scrolling_areas() == []


def test_a_suspects_reasons_come_before_its_thirty_columns(site):
    site.serve(cases.zero_and_one())
    window = site.open(goal="fix")
    assert window.text("#reasons .column") == "size"
    assert window.in_view("#reasons tbody tr")
    assert window.box("#reasons")["y"] < window.box("#cells")["y"]
    assert len(window.texts("#cells dd")) == 30 and len(window.texts("#similar li")) == 3
    assert window.scrolling_areas() == []
    window.click("#measure")
    assert not any(map(window.shows, ("#reasons", "#similar", "#card .suggested")))


def test_telling_words_are_marked_and_the_goal_fix_ends(site):
    site.serve(cases.texts())
    window = site.open(goal="fix")
    marked = set(window.texts("#texts mark"))
    assert marked and marked <= {"refund", "invoice", "charged", "crash", "error", "frozen"}
    assert "about 12 to go" in window.text("#counts")
    assert sorted(window.answer("Enter") for _ in range(12)) == list(range(1, 13))
    assert window.text("#done-title") == "No suspect is left"
    assert window.text("#counts") == "12 answered, none to go"


def test_a_second_reviewer_checks_blind_and_a_disagreement_is_settled(site):
    site.serve(cases.three_classes())
    first, second = site.open("first"), site.open("second")
    assert first.row != second.row
    row = first.answer("#", *"surely", "Enter", "0")
    second.click("#check")
    assert (second.row, "surely" in second.page.content()) == (row, False)
    second.press("1")
    assert second.text("#done-title") == "The check is complete"

    first.come_back()
    first.page.wait_for_selector("#disputed:text-is('1')")
    assert first.scrolling_areas() == []
    first.click("#disagreements")
    assert first.texts("#items .opinions > span") == ["first: c0 surely", "second: c1"]
    first.click("#items button")
    first.click(class_button("c1"))
    assert "disagree on no row" in first.text("#list-note")
    assert site.session.up_to_date().ledger.answers == {row - 1: 1}


def test_no_answer_is_acknowledged_once_the_folder_has_moved(site):
    site.serve(cases.three_classes())
    window = site.open()
    kept, row = window.answer("0"), window.row
    elsewhere = site.folder.rename(site.folder.with_name("moved"))
    window.press("1")
    assert "moved" in window.text("#problem") and window.text("#said").startswith("Not saved")
    assert (window.row, window.text("#counts")) == (row, "1 of 200 answered")
    assert not site.folder.exists()

    elsewhere.rename(site.folder)
    window.press("1")
    assert (site.saved(), window.shows("#problem")) == ({kept: "c0", row: "c1"}, False)


@on_desktop
def test_the_real_command_saves_at_once_and_writes_its_files_when_stopped(site):
    table, truth, audit = regional()
    audit.save(site.folder)
    given = {}
    with review_server(site.folder) as url:
        window = site.visit(url)
        window.start()
        assert window.texts("dd") == list(map(str, table.iloc[window.row - 1].drop("label")))
        for _ in range(20):
            label = truth[window.row - 1]
            given[window.answer(label[1])] = label
        assert "of the labels are wrong" in window.text("#figure")
        window.click("#save")
        window.page.wait_for_selector("#written:has-text('corrected.csv')")
        label = truth[window.row - 1]
        given[window.answer(label[1])] = label
        assert window.errors == []
    window.press("1")
    assert "not saved" in window.text("#problem")
    assert all(request.startswith(url) for request in window.requests)
    corrected = pd.read_csv(site.folder / "corrected.csv").set_axis(range(1, 1501))
    assert corrected["label"][corrected["label_source"] == "review"].to_dict() == given
    found = json.loads((site.folder / "audit.json").read_text())
    assert (found["basis"], found["reviewed_rows"], found["measured_rows"]) == ("review", 21, 21)


def test_a_wrong_cell_is_marked_with_its_reason(site):
    table = patients(60).rename(columns={"height": HOSTILE})
    table.loc[:14, HOSTILE] /= 100
    audit = audit_labels(table, "risk", id="pid")
    wrong = set(audit.cells.query("p_wrong > 0.5")["row"])
    assert wrong and wrong <= set(range(1, 16))
    site.serve(audit)
    window = site.open()
    while window.row not in wrong:
        assert window.texts("#cells mark") == window.texts("#wrong-cells li") == []
        window.answer("1")
    assert window.texts("#cells mark") == [str(table[HOSTILE][window.row - 1])]
    (note,) = window.texts("#wrong-cells li")
    assert note.startswith(f"{HOSTILE} is probably wrong.") and "multiplied by 100" in note
