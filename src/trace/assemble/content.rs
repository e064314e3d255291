//! Gives rows their content, as segments.

use rustc_hash::FxHashMap;

use super::links::Seat;
use crate::scenario::SharedPrefix;
use crate::trace::table::Row;
use crate::workload::{Interner, Segment, Strand};

pub struct Content<'a> {
    rows: &'a [Row],
    block_size: u32,
    is_delta: bool,
    shared_prefix: Option<SharedPrefix>,
    interner: Interner,
    /// By a session's first row: the strand of all that follows its first prompt.
    conversations: FxHashMap<usize, Strand>,
    /// By a session's first row: its prefix group.
    groups: FxHashMap<usize, u32>,
    next_group: u32,
    chain: Vec<u64>,
    segments: Vec<Segment>,
}

impl<'a> Content<'a> {
    pub fn new(
        rows: &'a [Row],
        ids: Vec<u64>,
        block_size: u32,
        is_delta: bool,
        shared_prefix: Option<SharedPrefix>,
    ) -> Self {
        let chains = rows.iter().filter(|row| !row.ids.is_empty()).count();
        Self {
            rows,
            block_size,
            is_delta,
            shared_prefix,
            interner: Interner::holding(ids, chains),
            conversations: FxHashMap::default(),
            groups: FxHashMap::default(),
            next_group: 0,
            chain: Vec::new(),
            segments: Vec::new(),
        }
    }

    pub fn segments(&mut self, row: &Row, seat: Option<&Seat>) -> &[Segment] {
        self.segments.clear();
        let Some(seat) = seat.filter(|_| self.is_delta) else {
            self.add_prompt(row, seat);
            return &self.segments;
        };
        // From the first output on, nothing in a session is like anything in another.
        self.add_prompt(&self.rows[seat.first], Some(seat));
        let end = seat.history + row.input_length() + row.output;
        if self.segments.last().is_none_or(|last| last.end < end) {
            let strand = *self
                .conversations
                .entry(seat.first)
                .or_insert_with(|| self.interner.fresh_strand());
            self.segments.push(Segment { strand, end });
        }
        &self.segments
    }

    fn add_prompt(&mut self, row: &Row, seat: Option<&Seat>) {
        let input = row.input_length();
        if let Some(prefix) = self.shared_prefix {
            let group = self.group(prefix, seat);
            return self.interner.intern(
                &[group.into()],
                u32::MAX,
                prefix.length(input),
                &mut self.segments,
            );
        }
        let (start, end) = (row.ids.start as usize, row.ids.end as usize);
        let output = end..end + row.details().output_ids as usize;
        let full_blocks = start..start + (input / self.block_size) as usize;
        if output.is_empty() || full_blocks.end > end {
            return self.interner.intern_held(
                start..end,
                self.block_size,
                input,
                &mut self.segments,
            );
        }
        self.chain.clear();
        self.chain.extend(self.interner.ids(full_blocks).iter().chain(self.interner.ids(output)));
        self.interner.intern(&self.chain, self.block_size, input + row.output, &mut self.segments);
    }

    /// Conversations take the groups in turn.
    fn group(&mut self, prefix: SharedPrefix, seat: Option<&Seat>) -> u32 {
        let mut next = || {
            self.next_group += 1;
            (self.next_group - 1) % prefix.groups.unwrap_or(1)
        };
        match seat {
            Some(seat) => *self.groups.entry(seat.first).or_insert_with(next),
            None => next(),
        }
    }
}
