"""What is known of `langgraph-swarm`. Its handoffs are tools like any other, so only its entry is left."""

from ...model.decisions import Account, Act, Decision


def account_of(decision: Decision) -> Account | None:
    explanation = decision.explanation
    if explanation.function_in("langgraph_swarm/swarm.py") != "route_to_active_agent":
        return None
    if [cause.path for cause in explanation.driven_by] != ["active_agent"]:
        return None
    (active,) = explanation.driven_by
    if active.value and decision.targets != (active.value,):
        return None
    act = Act(kind="resumed" if active.value else "defaulted")
    return Account(library="langgraph-swarm", acts=(act,), outcome="on", causes=(active,))
