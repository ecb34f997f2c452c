import json
import signal
import subprocess

import pytest

from tests.cli.helpers import COMMAND, GRAPHS, ask, call, refusal, spawn
from tests.worker.helpers import LOCKS, write

AWKWARD = GRAPHS / "awkward.py"


def test_a_run_is_summed_up_for_people(project):
    done = call(project, "run", "score.py", "--thread", "my run")
    assert done.status == 0
    assert "(write → grade) × 3 → escalate" in done.out
    assert "review.score was 0.95 and failed >= 80" in done.out
    assert "graph-inspector why 'my run'" in done.out


def test_a_failed_run_that_prints_still_gives_one_document(tmp_path):
    done = spawn(tmp_path, "run", f"{AWKWARD}:hostile", "--input", "{'text': 'hi'}", "--json")
    assert done.status == 1
    assert (done.json["status"], done.json["state"]) == ("failed", {"text": "hi", "seen": "hi"})
    assert (done.json["failure"]["kind"], done.json["failure"]["message"]) == ("ValueError", "refused hi")
    assert "inspector/" not in done.json["failure"]["traceback"]
    assert '{"not": "ours"} hi' in done.err
    assert "past sys.stdout" in done.err


def test_input_from_a_pipe_with_config_and_context(tmp_path):
    (tmp_path / "who.json").write_text("{'user': 'Ж'}", "utf-8-sig")
    options = ["--input", "@-", "--config", '{"configurable": {"model": "small"}}', "--context", "@who.json", "--json"]
    done = spawn(tmp_path, "run", f"{AWKWARD}:configured", *options, input='{"text": "顾客"}\r\n'.encode("utf-16"))
    assert done.json["state"]["seen"] == ["顾客", "small", "Ж"]


def test_a_run_pauses_at_its_cap_and_resumes(project):
    paused = ask(project, "run", "score.py", "--thread", "p", "--max-steps", 3)
    assert (paused["status"], paused["state"]["rounds"]) == ("paused", 2)
    assert "not waiting for an answer" in refusal(project, "resume", "p", "--value", "1")
    assert ask(project, "resume", "p")["state"]["outcome"] == "escalated"


def test_several_interrupts_are_answered_by_name_and_null_and_false_are_answers(tmp_path):
    waiting = ask(tmp_path, "run", f"{AWKWARD}:asking", "--input", "{}", "--thread", "t")
    assert waiting["status"] == "interrupted"
    assert [(one["node"], one["value"]) for one in waiting["interrupts"]] == [
        ("left", "Left?"),
        ("right", {"ask": "Right?"}),
    ]
    assert "Give it with --value" in refusal(tmp_path, "resume", "t")
    assert "2 interrupts await" in refusal(tmp_path, "resume", "t", "--value", "true")
    first = json.dumps({waiting["interrupts"][0]["id"]: None})
    assert [one["node"] for one in ask(tmp_path, "resume", "t", "--value", first)["interrupts"]] == ["right"]
    assert ask(tmp_path, "resume", "t", "--value", "false")["state"] == {"log": [["left", None], ["right", False]]}


def test_a_fork_takes_the_other_edge_and_compares_with_the_original(project):
    fork = ask(project, "fork", "t", "--step", 2, "--set", "review.score=90")
    assert (fork["thread"], fork["state"]["outcome"]) == ("t", "published")
    first = ask(project, "compare", "t")["first_difference"]
    assert (first["left"]["targets"], first["right"]["targets"]) == (["write"], ["publish"])
    assert first["values"][0] == {"path": "review.score", "left": 0.55, "right": 90, "differs": True}
    assert "First decision that differs" in call(project, "compare", "t").out
    assert call(project, "why", "t").out.count("follows the next decision instead") == 1
    assert "Another branch" in call(project, "show", "t").out
    original = next(step for step in ask(project, "show", "t")["steps"] if step["step"] == 6)
    (decision,) = ask(project, "why", "t", "--checkpoint", original["checkpoint_id"][-8:])["decisions"]
    assert decision["targets"] == ["escalate"]


def test_a_fork_reruns_a_step_on_other_code(project):
    (project / "mended.py").write_text((project / "score.py").read_text().replace(">= 80", ">= 0.8"))
    fork = ask(project, "fork", "t", "--step", 4, "--rerun", "--graph", "mended.py")
    assert (fork["state"]["rounds"], fork["state"]["outcome"]) == (2, "published")


def test_set_goes_past_a_reducer_and_append_through_it(tmp_path):
    (tmp_path / "release").touch()
    ask(tmp_path, "run", f"{AWKWARD}:hanging", "--input", "{}", "--thread", "t")
    fork = ask(tmp_path, "fork", "t", "--step", 1, "--set", 'log=["set"]', "--append", 'log=["added"]')
    assert fork["state"]["log"] == ["set", "added", "released"]


def test_ctrl_c_leaves_a_run_that_resumes(tmp_path):
    words = [COMMAND, "run", f"{AWKWARD}:hanging", "--input", "{}", "--thread", "t", "--json"]
    with subprocess.Popen(
        words,
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    ) as process:
        assert process.stderr.readline().startswith(b"Python: ")
        assert process.stderr.readline() == b"waiting\n"
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    assert (process.returncode, json.loads(out)["status"], err) == (130, "paused", b"")
    (tmp_path / "release").touch()
    assert ask(tmp_path, "resume", "t")["state"]["log"] == ["first", "released"]


def test_an_import_error_shows_only_the_users_traceback(tmp_path):
    (tmp_path / "broken.py").write_text("print('starting')\n1 / 0\n")
    done = call(tmp_path, "run", "broken.py", "--json")
    assert done.status == 2
    assert "ZeroDivisionError" in done.json["error"]
    assert 'broken.py", line 2' in done.err
    assert "inspector/" not in done.err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run", "score.py", "--input", "{'rounds': 0,\n 'rounds': 1}"], "line 2"),
        (["run", "score.py", "--input", "input.json"], "Put an @"),
        (["run", "score.py", "--input", "@absent.json"], "No such file"),
        (["run", "score.py", "--input", "null"], "Give {}"),
        (["run", "score.py", "--config", "[]"], "one object"),
        (["run", "score.py", "--thread", ""], "thread id"),
        (["run", "score.py", "--max-steps", "0"], "--max-steps"),
        (["fork", "t"], "--step or --checkpoint"),
        (["fork", "t", "--step", "99"], "no step 99"),
        (["fork", "t", "--step", "2", "--set", "rounds"], "PATH=JSON"),
        (["resume", "absent"], "no thread"),
    ],
)
def test_unusable_input_is_refused_before_anything_runs(scored, words, cause):
    assert cause in refusal(scored, *words)


def test_a_stock_thread_needs_its_code_named(stock):
    assert "--graph TARGET" in refusal(stock, "resume", "interrupt_pending", "--value", "yes", "--db", "stock.db")


def test_a_fork_is_previewed_without_being_made_and_says_what_runs_again(project):
    fork = ("fork", "t", "--step", 2, "--set", "review.score=90", "--set", "review.password=hunter2-hunter2")
    steps = ask(project, "show", "t")
    preview = ask(project, *fork, "--preview")
    assert (preview["after"]["review.score"], preview["next"]) == (90, ["publish"])
    assert "hunter2" not in json.dumps(preview)
    assert "→ 90" in call(project, *fork, "--preview").out
    assert ask(project, "show", "t") == steps
    assert "may run again: write, grade, escalate" in call(project, *fork).err


def test_a_failure_that_the_database_cannot_take_is_still_reported(tmp_path):
    source = LOCKS.format(driver="sqlite3", db="runs.db", statement="BEGIN IMMEDIATE")
    outcome = ask(tmp_path, "run", write(tmp_path / "flow.py", source), "--input", "{}", "--db", "runs.db", status=1)
    assert (outcome["status"], outcome["state"]) == ("failed", {"log": ["a"]})
    assert "locked" in outcome["failure"]["message"]
