import random
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from xml.etree import ElementTree

import pytest

from inspector.model.topology import END, START, Edge, Node, Topology
from inspector.present.graph_drawing import Annotation, Drawing

KINDS = ["static", "conditional", "command", "send", "join", "seen"]


def chain(*names, subgraph=None):
    nodes = (Node(name=START), *(Node(name=name, subgraph=subgraph) for name in names))
    edges = (Edge(source=a, target=b, kind="static") for a, b in zip((START, *names), (*names, END), strict=True))
    return Topology(name="g", nodes=nodes, edges=tuple(edges))


def tangle(chance, size, depth=0):
    """Loops, self-loops, parallel edges, unreachable nodes and nested subgraphs."""
    names = [f"n{'a' * chance.randint(0, 20)}{number}" for number in range(size)]
    nodes = [Node(name=START)]
    for name in names:
        nests = depth < 2 and chance.random() < 0.2
        nodes.append(Node(name=name, subgraph=tangle(chance, chance.randint(0, 4), depth + 1) if nests else None))
    edges = (
        Edge(source=chance.choice([START, *names]), target=chance.choice([*names, END]), kind=chance.choice(KINDS))
        for _ in range(size * 3 // 2)
    )
    return Topology(name="g", nodes=tuple(nodes), edges=tuple(edges))


def parts(svg):
    return {group.get("id"): group for group in ElementTree.fromstring(svg).iter("g")}


def box(part):
    x, y, width, height = (float(part.find("rect").get(name)) for name in ("x", "y", "width", "height"))
    return x, y, x + width, y + height


def gap(one, other):
    """Negative when the two boxes overlap."""
    return max(one[0] - other[2], other[0] - one[2], one[1] - other[3], other[1] - one[3])


@pytest.mark.parametrize("seed", range(25))
def test_no_two_nodes_overlap_and_edges_meet_their_nodes(seed, capfd):
    chance = random.Random(seed)
    drawing = Drawing(tangle(chance, chance.randint(0, 10)))
    captions = {
        part: Annotation(caption=(("cause", f"why {part}"),)) for part in drawing.edges if chance.random() < 0.4
    }
    drawn = parts(drawing.svg(captions))

    for ((scope, _), one), ((other_scope, _), other) in combinations(drawing.node_ids.items(), 2):
        assert scope != other_scope or gap(box(drawn[one]), box(drawn[other])) > 0
    for part, (scope, edge) in drawing.edges.items():
        points = [(float(x), float(y)) for x, y in re.findall(r"([-.\d]+),([-.\d]+)", drawn[part][0].get("d"))]
        assert gap(points[0] * 2, box(drawn[drawing.node_ids[scope, edge.source]])) < 2
        assert gap(points[-1] * 2, box(drawn[drawing.node_ids[scope, edge.target]])) < 20  # the arrowhead's length
        assert drawn[part].findtext("text") == (f"why {part}" if part in captions else None)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "name", ['say "hi"', "back\\slash\\", "\\N\\l", "<b>x</b>", "<html>", "&lt; &", "节点 ж 😀", "a:b"]
)
def test_a_name_stays_text(name):
    drawing = Drawing(chain(name, subgraph=chain(name)))
    note = Annotation(tooltip=name, caption=(("cause", name),))
    drawn = parts(drawing.svg({"e0": note}))
    assert drawn[drawing.node_ids[(), name]].findtext("text") == name
    assert drawn[drawing.node_ids[(name,), name]].findtext("text") == name
    assert drawn["e0"].findtext("text") == drawn["e0"].findtext("title") == name


def test_characters_that_cannot_be_shown_become_spaces():
    drawing = Drawing(chain("a\0b\ud800c\nd"))
    assert parts(drawing.svg())["n1"].findtext("text") == "a b c d"


def test_graphs_that_differ_only_in_their_names_have_their_own_keys_and_pictures():
    first, second = Drawing(chain("aa")), Drawing(chain("bb"))
    assert first.key != second.key
    assert str(first.svg()).replace(">aa<", ">bb<") == second.svg()


def test_each_of_many_edges_to_the_end_holds_an_end_of_its_own():
    line = chain(*"abcdefghijklmn")
    exits = (Edge(source=name, target=END, kind="conditional") for name in "abcdefghijklm")
    drawing = Drawing(Topology(name="g", nodes=line.nodes, edges=(*line.edges, *exits)))
    drawn = parts(drawing.svg())
    assert drawing.node_ids[(), END] not in drawn
    for part, (_, edge) in drawing.edges.items():
        assert drawn[part].findtext("g/text") == ("END" if edge.target == END else None)


def test_threads_can_draw_at_once():
    drawings = [Drawing(chain(*map(str, range(size)))) for size in range(1, 25)]
    with ThreadPoolExecutor(8) as pool:
        pictures = list(pool.map(Drawing.svg, drawings))
    assert [picture.count("<path") for picture in pictures] == list(range(2, 26))


def test_graphviz_is_imported_only_to_draw_and_prints_nothing():
    program = """if True:
        import sys
        import inspector.cli, inspector.export.html_report
        from inspector.model.topology import Node, Topology
        from inspector.present.graph_drawing import Drawing
        box = Node(name="节点", subgraph=Topology(name="inner", nodes=(), edges=()))
        drawing = Drawing(Topology(name="outer", nodes=(box,), edges=()))
        assert not {"graphviz", "pygraphviz"} & sys.modules.keys()
        assert "节点" in drawing.svg()
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
