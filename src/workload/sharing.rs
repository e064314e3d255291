//! Makes the paths of a whole workload as short as they can be, without changing what any two
//! requests have in common.
//!
//! ```text
//! turn 1   [ 0 ........ ]                    [ 0 ..... ][ private
//! turn 2   [ 0 ..... ][ 1 ........ ]   ==>   [ 0 ............... ][ private
//! turn 3   [ 0 ..... ][ 1 ...... ][ 2 .. ]   [ 0 ............... ][ private
//! ```
//!
//! Content that only one request reaches becomes private, so no router hears of it. Where that
//! leaves a strand ending just as another starts, the two become one.

use super::{RequestId, RequestSpec, Segment, Strand, TokenPath};

/// Collects requests with their segments, whose strands are numbered densely from 0.
pub struct Sharing {
    requests: Vec<RequestSpec>,
    segments: Vec<Segment>,
    /// Where each request's segments end in `segments`.
    bounds: Vec<usize>,
    strands: Vec<Reach>,
    /// Stands in for a request's path until all are known.
    pending: TokenPath,
}

#[derive(Clone, Copy, Default)]
struct Reach {
    furthest: u32,
    /// The furthest position that two requests reach.
    shared: u32,
    /// Another strand already carries on from `shared` under this one's name.
    has_heir: bool,
    renamed: Option<Strand>,
}

impl Sharing {
    pub fn with_capacity(requests: usize) -> Self {
        Self {
            requests: Vec::with_capacity(requests),
            segments: Vec::new(),
            bounds: Vec::with_capacity(requests),
            strands: Vec::new(),
            pending: TokenPath::new(&[], RequestId(0)),
        }
    }

    /// The id that the next request gets.
    pub fn next_id(&self) -> RequestId {
        RequestId(self.requests.len() as u32)
    }

    /// Adds a request that arrives at 0, for the caller to fill in.
    pub fn push(
        &mut self,
        input_length: u32,
        output_length: u32,
        segments: &[Segment],
    ) -> &mut RequestSpec {
        for segment in segments {
            let index = segment.strand.number() as usize;
            if index >= self.strands.len() {
                self.strands.resize(index + 1, Reach::default());
            }
            let reach = &mut self.strands[index];
            reach.shared = reach.shared.max(reach.furthest.min(segment.end));
            reach.furthest = reach.furthest.max(segment.end);
        }
        self.segments.extend_from_slice(segments);
        self.bounds.push(self.segments.len());
        self.requests.push_mut(RequestSpec::new(
            0,
            input_length,
            output_length,
            self.pending.clone(),
        ))
    }

    /// The requests, each with its path.
    pub fn finish(mut self) -> Vec<RequestSpec> {
        let mut path = Vec::new();
        let mut start = 0;
        for (index, (request, &end)) in self.requests.iter_mut().zip(&self.bounds).enumerate() {
            shorten(&self.segments[start..end], &mut self.strands, &mut path);
            request.path = TokenPath::new(&path, RequestId(index as u32));
            start = end;
        }
        self.requests
    }
}

fn shorten(segments: &[Segment], strands: &mut [Reach], path: &mut Vec<Segment>) {
    path.clear();
    let mut previous: Option<(usize, Segment)> = None;
    for segment in segments {
        let index = segment.strand.number() as usize;
        let end = segment.end.min(strands[index].shared);
        if end <= previous.map_or(0, |(_, before)| before.end) {
            break;
        }
        let strand = strands[index].renamed.unwrap_or_else(|| match previous {
            Some((parent, before))
                if before.end == strands[parent].shared && !strands[parent].has_heir =>
            {
                strands[parent].has_heir = true;
                before.strand
            }
            _ => segment.strand,
        });
        strands[index].renamed = Some(strand);
        path.pop_if(|before| before.strand == strand);
        path.push(Segment { strand, end });
        previous = Some((index, Segment { strand, end }));
    }
}
