import shutil
from contextlib import closing
from html.parser import HTMLParser

import inspector
from inspector.workspace.run_source import open_source
from tests.cli.helpers import CASES, GRAPHS, STOCK, ask
from tests.export.helpers import GRAPHS as SHARED_GRAPHS
from tests.export.helpers import REMARK


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, attribute):
        return [attributes[attribute] for _, attributes in self.elements if attribute in attributes]

    def assert_self_contained(self):
        assert not {tag for tag, _ in self.elements} & {"script", "img", "iframe", "button"}
        assert self.all("src") == []
        assert set(self.all("href")) <= {"data:,", *(f"#{anchor}" for anchor in self.all("id"))}


def report(folder, tmp_path):
    ask(folder, "export", "t", "-o", tmp_path / "run.html")
    return Page((tmp_path / "run.html").read_text())


def test_a_report_has_the_graph_the_diffs_the_decisions_and_the_failure(leaky, tmp_path):
    page = report(leaky, tmp_path)
    page.assert_self_contained()
    marks = {(attributes["class"], attributes.get("data-mark")) for tag, attributes in page.elements if tag == "g"}
    assert {("node plain", "failed"), ("cluster", "visited"), ("node terminal", None)} <= marks
    for expected in ("Why greet → inner", "customer.email", "no reply from", "alert(1)</script>"):
        assert expected in page.text


def test_a_report_names_dropped_keys_but_not_those_that_a_subgraph_does_not_take(tmp_path):
    ask(tmp_path, "run", f"{SHARED_GRAPHS / 'narrow.py'}:build", "--thread", "t")
    lines = report(tmp_path, tmp_path).text.splitlines()
    assert [line.strip() for line in lines if "LangGraph dropped" in line] == [
        "The input had typo = 1, which LangGraph dropped: it is not in the input schema.",
        "Returned stray = 2, which LangGraph dropped: it is not in the state's schema.",
    ]


def test_node_names_stay_text(tmp_path):
    ask(
        tmp_path,
        "run",
        f"{GRAPHS / 'awkward.py'}:hostile",
        "--input",
        repr({"text": REMARK}),
        "--thread",
        "t",
        status=1,
    )
    page = report(tmp_path, tmp_path)
    page.assert_self_contained()
    assert '[red]<b>"节点"' in page.text


def test_every_stock_thread_has_a_report_with_each_of_its_steps(tmp_path):
    with closing(open_source(shutil.copy(STOCK, tmp_path), show_secrets=False)) as source:
        for thread in map(source.thread, source.threads()):
            page = Page(thread.export("html").content.decode())
            page.assert_self_contained()
            assert {f"step-{visit.step.id}" for visit in thread.timeline.walk()} <= set(page.all("id"))


def test_a_long_loop_is_folded_but_whole(tmp_path):
    looping = CASES / "bugs" / "reducer_never_clears.py"
    ask(tmp_path, "run", looping, "--thread", "t", "--max-steps", 30)
    page = report(tmp_path, tmp_path)
    assert "more steps in the loop" in page.text
    assert sum(anchor.startswith("step-") for anchor in page.all("id")) >= 31


def test_a_notebook_gets_the_report_in_a_sandbox(leaky):
    with inspector.open(leaky / ".graph-inspector" / "runs.sqlite") as runs:
        ((tag, attributes),) = Page(runs.run("t")._repr_html_()).elements
    assert (tag, attributes["sandbox"]) == ("iframe", "")
    assert "Why greet → inner" in Page(attributes["srcdoc"]).text


def test_a_report_has_the_chain_behind_each_decision(tmp_path):
    given = '{"order": {"item": "lamp", "count": 4, "each": 25}, "currency": "USD", "customer": "Ada"}'
    ask(tmp_path, "run", f"{CASES / 'agents' / 'invoice.py'}:graph", "--thread", "t", "--input", given)
    page = report(tmp_path, tmp_path)
    page.assert_self_contained()
    chain = " ".join(page.text.partition("Where needs_review came from")[2].split())
    assert "called by look_up at step 1 from tool exchange_rate = 10.8" in chain
