from tests.cli.helpers import ask, call, refusal


def test_two_calls_are_reviewed_in_words(tmp_path):
    asked = call(tmp_path, "run", "help_desk", "--thread", "t", "--input", '{"messages": ["Refund C-101 and C-102"]}')
    assert 'refund(charge="C-101", euros=3.25) and refund(charge="C-102", euros=4.6)' in asked.out
    assert "--value approve" in asked.out
    assert "refund takes approve" in refusal(tmp_path, "resume", "t", "--value", "yes")
    state = ask(tmp_path, "resume", "t", "--value", "approve, reject: it was ridden")["state"]
    assert "not approved: it was ridden. 3.25 euros for C-101" in state["messages"][-1]["content"]
