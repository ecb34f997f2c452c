import pytest

from inspector.analysis.approvals import answer_to, edit_decision, review_of
from inspector.errors import InputError
from inspector.model.runs import Interrupt

APPROVE, REJECT = {"type": "approve"}, {"type": "reject"}
BATCH = Interrupt(
    id="1",
    value={
        "action_requests": [
            {"name": "pay", "args": {"to": "a", "euros": 5}, "description": "Check\n\nTool: pay\nArgs: {}"},
            {"name": "mail", "args": {}},
        ],
        "review_configs": [
            {"action_name": "pay", "allowed_decisions": ["approve", "edit", "reject"]},
            {"action_name": "mail", "allowed_decisions": ["reject", "approve", "respond"]},
        ],
    },
)
REQUEST = {
    "action_request": {"action": "pay", "args": {"euros": 5}},
    "config": {"allow_accept": True, "allow_edit": True, "allow_ignore": True, "allow_respond": False},
}
OLDER = Interrupt(id="1", value=[REQUEST])


def test_each_call_has_its_own_decisions():
    assert [(call.spelled(), call.allowed, call.description) for call in review_of(BATCH).calls] == [
        ('pay(to="a", euros=5)', ("approve", "edit", "reject"), "Check"),
        ("mail()", ("approve", "reject", "respond"), ""),
    ]


@pytest.mark.parametrize(
    ("given", "decisions"),
    [
        ("approve", [APPROVE, APPROVE]),
        ("Reject: no, not today", [REJECT | {"message": "no, not today"}] * 2),
        ("approve, reject", [APPROVE, REJECT]),
        (["reject", APPROVE], [REJECT, APPROVE]),
        ({"decisions": [APPROVE, REJECT]}, [APPROVE, REJECT]),
        (
            'edit: {"euros": 2},respond: sent',
            [edit_decision("pay", {"to": "a", "euros": 2}), {"type": "respond", "message": "sent"}],
        ),
    ],
)
def test_short_and_whole_answers(given, decisions):
    assert answer_to(BATCH, given) == {"decisions": decisions}


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ("yes", "names no decision"),
        (True, "2 decisions are needed"),
        ({"decisions": [APPROVE]}, "2 decisions are needed"),
        ([{"type": ["approve"]}, None], "names no decision"),
        ('edit: {"euros": 2}', "each call needs its own decision"),
        ('approve, edit: {"euros": 2}', "mail does not allow edit"),
        ("edit: 2, approve", "JSON object"),
        ([{"type": "edit"}, APPROVE], "new arguments"),
        ("approve, respond", "needs its text"),
    ],
)
def test_a_wrong_answer_is_told_what_is_accepted(given, why):
    with pytest.raises(InputError, match=f"{why}.*pay takes approve"):
        answer_to(BATCH, given)


def test_the_older_request_is_answered_in_its_own_words():
    edit = {"type": "edit", "args": {"action": "pay", "args": {"euros": 2}}}
    assert answer_to(OLDER, "approve") == [{"type": "accept", "args": None}]
    assert answer_to(OLDER, "reject") == [{"type": "ignore", "args": None}]
    assert answer_to(OLDER, 'edit: {"euros": 2}') == answer_to(OLDER, [edit]) == [edit]
    assert answer_to(Interrupt(id="1", value=REQUEST), edit) == edit
    with pytest.raises(InputError, match="does not allow response"):
        answer_to(OLDER, [{"type": "response", "args": "hm"}])


@pytest.mark.parametrize("value", ["Go?", [], {"action_requests": [1], "review_configs": []}, [REQUEST, "and?"]])
def test_any_other_question_takes_any_answer(value):
    assert answer_to(Interrupt(id="1", value=value), "approve") == "approve"
