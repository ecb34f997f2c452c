"""Strings routing cases into one graph: a node writes the given state, and its router follows."""

from langgraph.graph import START, StateGraph

LABELS = ("go", "stop", "retry")


class Chain:
    def __init__(self, schema):
        self.builder = StateGraph(schema)
        self.expect = []
        self._tails = [START]

    def case(self, state, returns, drives, spares="", *, labels=LABELS, name=None, **expect):
        """Decorate a router. `drives` and `spares` name the fields that must and must not be blamed."""

        def add(router):
            node = name or router.__name__
            sinks = {label: f"{node}_{n}" for n, label in enumerate(labels)}
            self.builder.add_node(node, lambda _: state)
            for tail in self._tails:
                self.builder.add_edge(tail, node)
            for sink in sinks.values():
                self.builder.add_node(sink, lambda _: {})
            self.builder.add_conditional_edges(node, router, sinks)
            self._tails = list(sinks.values())
            blame = {"drives": drives.split(), "not_drives": spares.split()}
            self.expect.append({"node": node, "targets": [sinks[returns]], **blame, **expect})
            return router

        return add
