//! Copying blocks down: from the GPU to the host, and from there to the shared tiers.

use smallvec::SmallVec;

use super::{Cargo, Finished, HostId, Storage, Store, Transfer};
use crate::base::time::Nanos;
use crate::kv::Holding;
use crate::workload::{Span, TokenPath};

pub(super) type Spans = SmallVec<[Span; 4]>;

#[derive(Clone, Debug)]
pub(super) struct Write {
    /// Prefixes first.
    spans: Spans,
    room: Holding,
    source: Origin,
}

#[derive(Clone, Debug)]
pub(super) enum Origin {
    /// Evicted GPU blocks, which stay taken until the copy ends.
    Evicted,
    /// The leading blocks of a running request.
    Computed(TokenPath, u32),
    /// Host blocks, pinned meanwhile.
    Host(Holding),
}

impl Store {
    /// The parts of `spans` that it neither has nor is receiving, as far as there is room.
    fn lacking(&self, spans: &[Span]) -> Spans {
        let mut lacking = Spans::new();
        for &span in spans {
            self.pool.missing(span, |gap| self.add_unexpected(gap, &mut lacking));
        }
        let mut room = self.pool.counts.available();
        lacking.retain(|span| {
            span.end = span.start + span.blocks().min(room);
            room -= span.blocks();
            span.blocks() > 0
        });
        lacking
    }

    /// Adds the parts of `span` that are not on their way in.
    fn add_unexpected(&self, mut span: Span, parts: &mut Spans) {
        let later = (span.strand, span.start + 1)..=(span.strand, u32::MAX);
        for (&(_, end), &start) in self.incoming.range(later) {
            if start >= span.end {
                break;
            }
            parts.extend((span.start < start).then_some(Span { end: start, ..span }));
            span.start = end;
        }
        parts.extend((span.start < span.end).then_some(span));
    }

    /// Labels those of `spans` that are still missing, since a load may have staged some.
    pub(super) fn fill(&mut self, room: &mut Holding, spans: &[Span]) {
        for &span in spans {
            let mut gaps = Spans::new();
            self.pool.missing(span, |gap| gaps.push(gap));
            gaps.into_iter().for_each(|gap| self.pool.label(room, gap));
        }
    }
}

impl Storage {
    /// Starts copying to a host what it lacks of `spans`. Returns how many blocks that is.
    pub(super) fn offload(
        &mut self,
        now: Nanos,
        host: HostId,
        spans: &[Span],
        from: Origin,
    ) -> u32 {
        let store = self.store_of(host);
        let spans = self.stores[store].lacking(spans);
        if spans.is_empty() { 0 } else { self.start_write(now, host, store, spans, from) }
    }

    pub(super) fn finish_write(
        &mut self,
        now: Nanos,
        host: HostId,
        store: usize,
        mut write: Write,
    ) -> Finished {
        let blocks = write.room.blocks();
        self.stores[store].fill(&mut write.room, &write.spans);
        if store == self.store_of(host) {
            self.write_on(now, host, &write);
        }
        let source = write.source.clone();
        self.close_write(host, store, write);
        match source {
            Origin::Evicted => return Finished::Offload { gpu_blocks: blocks },
            // Or a prompt's first chunk would be evicted before its last, which is then useless.
            Origin::Computed(path, blocks) => self.refresh(store, &path, blocks),
            Origin::Host(_) => self.stores[store].pool.counts.events.clear(),
        }
        Finished::Background
    }

    pub(super) fn close_write(&mut self, host: HostId, store: usize, write: Write) {
        let store = &mut self.stores[store];
        for span in &write.spans {
            store.incoming.remove(&(span.strand, span.end));
        }
        store.pool.release(write.room);
        if let Origin::Host(pin) = write.source {
            let host = self.host_mut(host);
            host.pinned -= pin.blocks();
            host.pool.release(pin);
        }
    }

    /// Passes what just reached a host on to the shared tiers. Once slow writes pin half of the
    /// host, further blocks are not passed on.
    fn write_on(&mut self, now: Nanos, host: HostId, arrived: &Write) {
        for store in 0..self.limits.shared.len() {
            let spans = self.stores[store].lacking(&arrived.spans);
            let source = self.host_mut(host);
            if !spans.is_empty() && source.pinned <= source.pool.counts.capacity / 2 {
                let pin = source.pool.share(&arrived.room);
                source.pinned += pin.blocks();
                self.start_write(now, host, store, spans, Origin::Host(pin));
            }
        }
    }

    fn start_write(
        &mut self,
        now: Nanos,
        host: HostId,
        store: usize,
        spans: Spans,
        source: Origin,
    ) -> u32 {
        let blocks = spans.iter().map(|span| span.blocks()).sum();
        let mut room = Holding::default();
        self.stores[store].pool.grow(&mut room, blocks);
        let incoming = spans.iter().map(|span| ((span.strand, span.end), span.start));
        self.stores[store].incoming.extend(incoming);
        let cargo = Cargo::Write(Write { spans, room, source });
        self.put_on_link(now, Transfer { host, store, cargo }, blocks);
        blocks
    }
}
