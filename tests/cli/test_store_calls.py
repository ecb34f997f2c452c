from tests.cli.helpers import CASES, ask, call


def test_show_lists_what_each_step_read_from_and_wrote_to_the_store(tmp_path):
    target = f"{CASES / 'projects' / 'library'}:memory"
    for _ in range(2):
        ask(tmp_path, "run", target, "--input", "{}", "--thread", "t")
    calls = ask(tmp_path, "show", "t")["steps"][-1]["store"]
    assert [(it["node"], it["call"]) for it in calls] == [("only", "get"), ("only", "put")]
    text = call(tmp_path, "show", "t").out
    assert "store get visits/ada  found nothing" in text
    assert 'store get visits/ada  found {"visits": 1}' in text
    assert 'store put visits/ada  {"visits": 2}' in text
