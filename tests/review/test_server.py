"""The review's routes, through Flask's test client, which opens no socket."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from tests.audit.cases import regional, reviewed
from tests.review import cases

from bnnoise import InputError
from bnnoise.audit.review.journal import Journal
from bnnoise.review.server import make_app
from bnnoise.review.session import Session

BLIND_KEYS = {"row", "given", "cells", "text_columns", "likely", "own", "wrong_cells"}


def poster(session):
    client = make_app(session).test_client()

    def post(route, **body):
        reply = client.post(f"/api/{route}", json=body)
        assert reply.status_code == 200, reply.text
        return reply.json

    return post


@pytest.fixture
def session(tmp_path):
    return Session(cases.three_classes(), tmp_path)


@pytest.fixture
def post(session):
    return poster(session)


def answer_next(post, answer, **window):
    row = post("state", **window)["row"]["row"]
    post("answer", row=row, answer=answer, **window | {"queue": "skipped"})
    return row


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"headers": {"Origin": "http://other.example"}}, 403),
        ({"headers": {"Origin": "http://localhost:9"}}, 403),
        ({"headers": {"Origin": "null"}}, 403),
        ({"headers": {"Host": "rebound.example"}}, 400),
        ({"content_type": "text/plain"}, 415),
        ({"method": "GET"}, 405),
        ({"data": "[]"}, 400),
        ({"data": '{"row": 1, "answer": 3}'}, 400),
        ({"data": '{"row": 1, "answer": -1}'}, 400),
        ({"data": '{"row": 1, "answer": true}'}, 400),
        ({"data": '{"row": 1}'}, 400),
        ({"data": '{"row": 0, "answer": 1}'}, 400),
        ({"data": '{"row": 1, "answer": 1, "identity": "another table"}'}, 400),
        ({"data": '{"row": 1, "answer": 1, "reviewer": 7}'}, 400),
        ({"data": '{"row": 1, "answer": 1, "queue": "none"}'}, 400),
        ({"data": json.dumps({"row": 1, "answer": 1, "comment": "x" * 1001})}, 400),
    ],
)
def test_other_sites_and_bad_requests_change_nothing(session, request_, status):
    client = make_app(session).test_client()
    good = {"method": "POST", "data": '{"row": 1, "answer": 1}', "content_type": "application/json"}
    refused = client.open("/api/answer", **good | request_)
    assert (refused.status_code, b"cells" in refused.data) == (status, False)
    assert not any(name.startswith("Access-Control") for name, _ in refused.headers)
    assert session.history()["total"] == 0
    assert client.open("/api/answer", **good).json["answered"] == 1


def test_the_far_end_of_a_tunnel_may_have_any_port(session):
    headers = {"Host": "localhost:8123", "Origin": "http://localhost:8123"}
    reply = make_app(session).test_client().post("/api/state", json={}, headers=headers)
    assert reply.json["row"]


def test_one_window_can_neither_skip_nor_undo_anothers_answer(session):
    session.answer(5, 2)
    assert session.answer(5, None)["after"]["answer"] == 2
    assert not session.undo(5, None)["undone"]
    assert not session.undo(5, 2, "second")["undone"]
    assert session.up_to_date().ledger.answers == {4: 2}


def test_reviewers_at_work_together_never_share_a_row(session):
    def review(name, goal):
        post = poster(session)
        return [answer_next(post, 0, reviewer=name, goal=goal) for _ in range(12)]

    names, goals = ["first", "second", "third", ""], ["measure", "measure", "fix", "fix"]
    with ThreadPoolExecutor(4) as pool:
        rows = [row for own in pool.map(review, names, goals) for row in own]
    assert len(set(rows)) == 48 == session.overview("measure")["answered"]


def test_nothing_of_the_models_is_sent_while_measuring_or_checking(tmp_path):
    audit = reviewed(cases.three_classes(), regional()[1], 8, seed=0)
    post = poster(Session(audit, tmp_path, "second"))
    to_fix = post("state", goal="fix")
    assert to_fix["where"] and {"other", "chance", "reasons", "similar"} < set(to_fix["row"])
    for goal in ("measure", "check"):
        state = post("state", goal=goal)
        row = state["row"]
        assert (set(row), row["likely"], state["where"]) == (BLIND_KEYS, [row["given"]], [])
        assert row["own"] is None
        # Nor does a skipped row show more when it returns, or is opened under another goal.
        post("answer", row=row["row"], answer=None, goal=goal)
        again = post("state", goal=goal, queue="skipped", skipped_after=0)["row"]
        assert (again["row"], set(again)) == (row["row"], BLIND_KEYS)
        assert post("state", goal="fix", queue="skipped", skipped_after=0)["row"] is None
        assert set(post("row", row=row["row"], goal="fix")["row"]) == BLIND_KEYS


def test_a_checker_is_sent_the_same_whatever_the_first_reviewer_answered(tmp_path):
    def sent(answer):
        (tmp_path / str(answer)).mkdir()
        post = poster(Session(cases.three_classes(), tmp_path / str(answer)))
        answer_next(post, answer, reviewer="first", goal="fix", comment=f"It is {answer}")
        return post("state", reviewer="second", goal="check")

    one, other = sent(0), sent(1)
    assert one["row"] and one == other


def test_a_dispute_stays_hidden_from_anyone_who_may_give_a_third_opinion(post):
    row = answer_next(post, 0, reviewer="first")
    assert answer_next(post, 1, reviewer="second", goal="check") == row

    def seen_by(name):
        (item,) = post("disagreements", reviewer=name)["items"]
        assert (
            post("row", row=row, reviewer=name, to_settle=True)["row"]["opinions"]
            == item["opinions"]
        )
        return item["opinions"] and [
            (each["reviewer"], each["answer"]) for each in item["opinions"]
        ]

    assert seen_by("FIRST") == [("first", 0), ("second", 1)]
    assert seen_by("third") is seen_by("") is None
    assert answer_next(post, 1, reviewer="third", goal="check") == row
    assert seen_by("third") == [("first", 0), ("second", 1), ("third", 1)]

    settled = post("answer", row=row, answer=2, reviewer="first", settles=True)
    assert post("disagreements")["items"] == []
    post("undo", row=row, answer=2, reviewer="first", restore=settled["before"])
    assert sorted(seen_by("first")) == [("first", 0), ("second", 1), ("third", 1)]


def test_a_long_history_comes_in_pages(session, post):
    for row in range(1, 46):
        session.answer(row, 0, "first")
    session.answer(50, 0, "second")
    pages = [post("history", reviewer="first", start=start)["items"] for start in (0, 20, 999)]
    assert [item["row"] for page in pages for item in page] == list(range(45, 0, -1))


def test_the_goal_fix_follows_the_audits_order(post):
    audit = cases.three_classes()
    rows = [answer_next(post, None, goal="fix") for _ in range(4)]
    assert rows == audit.dataset.rows[audit.suspects[:4]].tolist()


def test_a_moved_folder_is_not_made_again(tmp_path):
    folder = tmp_path / "audit"
    folder.mkdir()
    session = Session(cases.three_classes(), folder)
    row = session.state("measure")["row"]["row"]
    folder.rename(tmp_path / "elsewhere")
    for action in (lambda: session.answer(row, 0), lambda: session.state("fix"), session.save):
        with pytest.raises(InputError, match="moved"):
            action()
    assert not folder.exists()


def test_a_line_cut_short_by_a_crash_loses_nothing_else(session):
    session.answer(5, 1)
    with Journal.of(session.folder, session.audit).path.open("ab") as file:
        file.write(b'{"format": 2, "entr')
    Session(session.audit, session.folder).answer(6, 2)
    assert session.up_to_date().ledger.answers == {4: 1, 5: 2}


def test_a_plan_hands_out_no_row_beyond_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr("bnnoise.review.goals.CHECK_BUDGET", 23)
    post = poster(Session(cases.three_classes(), tmp_path))
    for row in range(1, 31):
        post("answer", row=row, answer=0, reviewer="first", queue="skipped")
    window = {"reviewer": "second", "goal": "check", "queue": "planned"}
    for _ in range(23):
        answer_next(post, 0, **window)
    ended = post("state", **window)
    assert (ended["row"], ended["plan"]) == (None, {"done": 23, "open": 0, "planned": 23})
    assert post("state", **window | {"queue": "all"})["row"]


@pytest.mark.parametrize("answers", [(0, 1), (0, 2), (1, 2)])
def test_a_row_in_dispute_counts_once_whether_or_not_anyone_keeps_its_label(post, answers):
    post("answer", row=1, answer=answers[0], reviewer="first", queue="skipped")
    answer_next(post, answers[1], reviewer="second", goal="check")
    assert post("progress", goal="check")["plan"] == {"done": 1, "open": 0, "planned": 1}
    progress = post("progress")
    assert (progress["disputed"], progress["skipped"], progress["unseen"]) == (1, 0, 1499)
