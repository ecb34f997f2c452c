"""Helpers that routers import from another module."""

BUDGET = 500


def over_budget(state):
    return state["tokens"] > BUDGET


def field_of(state, name, default=None):
    if isinstance(state, dict):
        return state.get(name, default)
    return getattr(state, name, default)


def band(score):
    if score >= 0.8:
        return "high"
    return "middle" if score >= 0.4 else "low"


def complain(problems, text):
    _note(problems, text.strip())


def _note(problems, text):
    problems.append(text)
