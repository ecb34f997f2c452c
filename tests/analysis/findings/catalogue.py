"""The lists of graphs that raise each code and of near misses, which the modules beside this one fill."""

import pytest
from langgraph.graph import END, START

from inspector.analysis.findings import diagnose
from tests.analysis.helpers import State, build

RAISED, MISSED, STOCK, STOCK_MISSED = [], [], [], []


def raises(code, name, builder, *inputs, node=None, field=None, says="", severity=None, stock=False):
    RAISED.append(pytest.param(code, builder, inputs, (node, field), says, severity, id=f"{code}: {name}"))
    if stock:
        STOCK.append(pytest.param(code, builder, inputs, field, id=f"{code}: {name}"))


def misses(code, name, builder, *inputs, stock=False):
    MISSED.append(pytest.param(code, builder, inputs, id=f"{code}: {name}"))
    if stock:
        STOCK_MISSED.append(MISSED[-1])


def found(recording, code):
    return [finding for finding in diagnose(recording) if finding.code == code]


def looping(work, router, schema=State):
    return build({"work": work}, [(START, "work"), ("work", router, ["work", END])], schema)


def until(test):
    return lambda state: END if test(state) else "work"
