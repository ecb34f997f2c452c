// A branch as the server sends it, and what the graph shows at each of its visits.

function unpackOutline(packed) {
  const visits = packed.visits.map(([node, step, depth, count, status, decides, parallel, overruled, edges], index) => {
    const [id, name] = packed.nodes[node];
    return { id, name, step, depth, count, status, decides, parallel, overruled, edges, end: index };
  });
  const callers = [];
  visits.forEach((visit, index) => {
    callers.length = Math.min(callers.length, visit.depth);
    for (const caller of callers) caller.end = index;
    callers.push(visit);
  });
  return { ...packed, visits };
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
