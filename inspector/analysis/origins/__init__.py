"""Follows a value back through a run, or forwards.

`last_writes` finds the write behind a path of the state, and `narrowing` what was recorded of that part of the write.
`waypoints` turns both into one link with its `leads`, asking `crossings` about subgraphs, and `call_causes` and
`call_links` about models and tools. `chain` and `consequences` walk those, `parting` walks two runs in step, and
`makings` takes only the first link, for Why.
"""
