//! A workload's dependencies, arranged for playing it.
//!
//! A *flow* is a set of requests joined by dependencies, such as a conversation. It is named by
//! its first request, and holds one slot of a closed loop.

use super::{Dependency, RequestId, Workload};

#[derive(Debug)]
pub struct Graph {
    /// The requests that wait for no other: by time in an open loop, by flow in a closed one.
    pub roots: Vec<RequestId>,
    /// Sorted by the request waited for.
    edges: Vec<Dependency>,
    /// One for each request, or none if there are no dependencies.
    nodes: Vec<Node>,
}

#[derive(Clone, Copy, Debug)]
struct Node {
    dependencies: u32,
    flow: RequestId,
    flow_size: u32,
}

impl Graph {
    pub fn new(workload: &Workload, closed_loop: bool) -> Self {
        let ids = (0..workload.requests.len() as u32).map(RequestId);
        let mut edges = workload.dependencies.clone();
        edges.sort_by_key(|edge| edge.on);
        let nodes = if edges.is_empty() { Vec::new() } else { link(ids.clone(), &edges) };
        let mut graph = Self { roots: Vec::new(), edges, nodes };
        let mut roots: Vec<_> = ids.filter(|&id| graph.dependencies(id) == 0).collect();
        if closed_loop {
            roots.sort_by_key(|&id| graph.flow_of(id));
        } else {
            roots.sort_by_key(|id| workload.requests[id.index()].arrival);
        }
        graph.roots = roots;
        graph
    }

    pub fn dependents(&self, id: RequestId) -> &[Dependency] {
        let from = &self.edges[self.edges.partition_point(|edge| edge.on < id)..];
        &from[..from.iter().take_while(|edge| edge.on == id).count()]
    }

    pub fn dependencies(&self, id: RequestId) -> u32 {
        self.nodes.get(id.index()).map_or(0, |node| node.dependencies)
    }

    pub fn flow_of(&self, id: RequestId) -> RequestId {
        self.nodes.get(id.index()).map_or(id, |node| node.flow)
    }

    pub fn flow_size(&self, flow: RequestId) -> u32 {
        self.nodes.get(flow.index()).map_or(1, |node| node.flow_size)
    }
}

/// Finds the flows by union-find, in which a parent always has the lower id.
fn link(ids: impl Iterator<Item = RequestId>, edges: &[Dependency]) -> Vec<Node> {
    let mut nodes: Vec<_> = ids.map(|flow| Node { dependencies: 0, flow, flow_size: 0 }).collect();
    let find = |nodes: &mut [Node], mut id: RequestId| {
        while nodes[id.index()].flow != id {
            nodes[id.index()].flow = nodes[nodes[id.index()].flow.index()].flow;
            id = nodes[id.index()].flow;
        }
        id
    };
    for edge in edges {
        nodes[edge.request.index()].dependencies += 1;
        let (a, b) = (find(&mut nodes, edge.request), find(&mut nodes, edge.on));
        nodes[a.max(b).index()].flow = a.min(b);
    }
    for index in 0..nodes.len() {
        let flow = nodes[nodes[index].flow.index()].flow;
        nodes[index].flow = flow;
        nodes[flow.index()].flow_size += 1;
    }
    nodes
}
