//! Content without tokens.
//!
//! All prompts together form a tree, cut into *strands*: a strand is a stretch of content that
//! starts where it first differs from everything before it. A request is a path through the tree:
//!
//! ```text
//! position  0        512       1100      1300
//! a         [ strand 0 ....... ][ a's output ]
//! b         [ strand 0 ][ strand 1 ..........][ b's output ]
//! ```
//!
//! A strand always follows the same content, so a strand and a position name a whole prefix. A
//! block is named by the strand of its last token and its index, whatever the block size.

use std::sync::Arc;

use super::RequestId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Strand(u64);

impl Strand {
    const PRIVATE: u64 = 1 << 63;

    /// Content that several requests may have. `number` is below 2^63.
    pub fn shared(number: u64) -> Self {
        Self(number & !Self::PRIVATE)
    }

    /// Content that only `owner` ever has, so no router need hear of it.
    pub fn private(owner: RequestId) -> Self {
        Self(Self::PRIVATE | u64::from(owner.0))
    }

    pub fn is_private(self) -> bool {
        self.0 & Self::PRIVATE != 0
    }

    pub fn number(self) -> u64 {
        self.0
    }
}

/// The tokens from the end of the segment before, up to position `end`, lie on `strand`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    pub strand: Strand,
    pub end: u32,
}

/// Blocks `start..end` of one strand, counted from the start of the prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub strand: Strand,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn blocks(self) -> u32 {
        self.end - self.start
    }
}

/// The content of a request's prompt and output. Cloning it is cheap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TokenPath(Arc<[Segment]>);

impl TokenPath {
    /// `segments`, whose ends rise and whose strands differ, then content private to `owner`.
    ///
    /// They stop at the end of the prompt or sooner, unless a later turn quotes the output.
    pub fn new(segments: &[Segment], owner: RequestId) -> Self {
        let rest = Segment { strand: Strand::private(owner), end: u32::MAX };
        Self(segments.iter().copied().chain([rest]).collect())
    }

    /// The last one is private and has no end.
    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    /// Blocks `from..to`, strand by strand.
    pub fn spans(&self, from: u32, to: u32, block_size: u32) -> impl Iterator<Item = Span> + '_ {
        let mut start = from;
        self.0.iter().filter_map(move |segment| {
            if start >= to {
                return None;
            }
            let end = (segment.end / block_size).min(to);
            (end > start).then(|| Span {
                strand: segment.strand,
                start: std::mem::replace(&mut start, end),
                end,
            })
        })
    }

    /// The same content, with each position named after the token that follows it.
    pub fn by_next_token(&self) -> Self {
        Self(self.0.iter().map(|it| Segment { end: it.end.saturating_sub(1), ..*it }).collect())
    }

    /// The strand of the token at `position`.
    pub fn strand_at(&self, position: u32) -> Strand {
        let index = self.0.partition_point(|segment| segment.end <= position);
        self.0[index.min(self.0.len() - 1)].strand
    }

    /// How many leading tokens the two have in common.
    pub fn common_tokens(&self, other: &Self) -> u32 {
        let mut common = 0;
        for (ours, theirs) in self.0.iter().zip(other.0.iter()) {
            if ours.strand != theirs.strand {
                break;
            }
            common = ours.end.min(theirs.end);
            if ours.end != theirs.end {
                break;
            }
        }
        common
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(owner: u32, segments: &[(u64, u32)]) -> TokenPath {
        let segment = |&(strand, end)| Segment { strand: Strand::shared(strand), end };
        TokenPath::new(&segments.iter().map(segment).collect::<Vec<_>>(), RequestId(owner))
    }

    #[test]
    fn a_block_belongs_to_the_strand_of_its_last_token() {
        let spans: Vec<_> = path(7, &[(0, 8), (1, 10)]).spans(0, 4, 3).collect();
        let expected = [
            Span { strand: Strand::shared(0), start: 0, end: 2 },
            Span { strand: Strand::shared(1), start: 2, end: 3 },
            Span { strand: Strand::private(RequestId(7)), start: 3, end: 4 },
        ];
        assert_eq!(spans, expected);
    }

    #[test]
    fn paths_share_up_to_their_fork() {
        let long = path(0, &[(0, 12)]);
        assert_eq!(long.common_tokens(&path(1, &[(0, 8), (1, 10)])), 8);
        assert_eq!(long.common_tokens(&path(2, &[(2, 12)])), 0);
    }
}
