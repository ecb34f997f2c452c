// A branch as the server sends it, and what the graph shows at each of its visits.

function unpackOutline(packed) {
  const seen = [];
  const visits = packed.visits.map(([node, step, depth, count, status, decides, parallel, overruled, edges], index) => {
    const [id, name, ...label] = packed.nodes[node];
    const nth = (seen[node] = (seen[node] ?? 0) + 1); // `count` is the node's, and one node runs many tools
    return { id, name, label, nth, step, depth, count, status, decides, parallel, overruled, edges, end: index };
  });
  for (const index of packed.idle) Object.assign(visits[index], { idle: true, folded: !packed.showsIdle });
  packed.turns.forEach(([index, said], before) => (visits[index].turn = { number: before + 1, said }));
  // The visits that the keys and the scrubber stop at. A folded one has the place of the stop before it.
  const stops = [];
  visits.forEach((visit, index) => {
    if (!visit.folded) stops.push(index);
    visit.stop = Math.max(stops.length - 1, 0);
  });
  const callers = [];
  visits.forEach((visit, index) => {
    callers.length = Math.min(callers.length, visit.depth);
    for (const caller of callers) caller.end = index;
    callers.push(visit);
  });
  return { ...packed, visits, stops };
}

/** The path so far with its visit counts, the current node, and the edges that it took. */
function marksAt({ visits, edges, exits }, index) {
  const classes = new Map();
  const badges = new Map();
  const take = (edge, mark) => {
    classes.set(edge, mark);
    if (exits.includes(edges[edge].to)) classes.set(edges[edge].to, "visited");
  };
  for (let at = 0; at <= index; at++) {
    const visit = visits[at];
    // A new turn leaves behind whatever was still waiting.
    if (visit.turn) for (const [id, mark] of classes) if (["interrupted", "waiting"].includes(mark)) classes.set(id, "visited");
    classes.set(visit.id, visit.status === "finished" ? "visited" : visit.status);
    if (visit.count > (badges.get(visit.id) ?? 1)) badges.set(visit.id, visit.count);
    // A subgraph node's own edges are taken only after its steps.
    if (visit.end > index) continue;
    for (const edge of visit.edges) if (!(visit.overruled && edges[edge].routed)) take(edge, "taken");
  }
  const now = visits[index];
  for (let at = index; visits[visits[at].end + 1]?.parallel && visits[visits[at].end + 1].depth === now.depth; ) {
    at = visits[at].end + 1;
    classes.set(visits[at].id, "visited");
  }
  for (const edge of now.edges) take(edge, now.decides && edges[edge].routed ? "chosen" : "next");
  classes.set(now.id, `current ${now.status}`);
  return { classes, badges, labels: new Map(), focus: now.id };
}
