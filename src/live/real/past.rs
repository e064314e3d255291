//! The frames that are kept, within a budget of memory.

use std::collections::VecDeque;

use super::frame::Frame;
use super::log::What;
use crate::base::time::Nanos;
use crate::live::{MarkKind, TimelineMark};

/// No timeline has more columns than this.
const MOST_MARKS: Nanos = 1000;

pub struct Past {
    /// In time order. Where ticks are missing, the frame before them has no data.
    pub frames: VecDeque<Frame>,
    pub bytes: usize,
    budget: usize,
}

impl Past {
    pub fn new(budget: usize) -> Self {
        Self { frames: VecDeque::new(), bytes: 0, budget }
    }

    pub fn push(&mut self, frame: Frame) {
        self.bytes += frame.size_in_bytes();
        self.frames.push_back(frame);
        while self.bytes > self.budget && self.frames.len() > 2 {
            self.bytes -= self.frames.pop_front().map_or(0, |oldest| oldest.size_in_bytes());
        }
    }

    pub fn start(&self) -> Nanos {
        self.frames.front().map_or(0, |frame| frame.at)
    }

    pub fn end(&self) -> Nanos {
        self.frames.back().map_or(0, |frame| frame.at)
    }

    /// How many frames lie at or before `time`.
    pub fn count_until(&self, time: Nanos) -> usize {
        self.frames.partition_point(|frame| frame.at <= time)
    }

    /// The frame that is shown at `time`.
    pub fn at(&self, time: Nanos) -> Option<&Frame> {
        self.frames.get(self.count_until(time).checked_sub(1)?)
    }

    /// The oldest has none.
    pub fn before(&self, index: usize) -> Option<&Frame> {
        self.frames.get(index.checked_sub(1)?)
    }

    pub fn marks(&self) -> Vec<TimelineMark> {
        let spacing = (self.end() - self.start()) / MOST_MARKS;
        let kind = |what: &What| match what {
            What::Lost(_) | What::Rejected(_) => Some(MarkKind::Miss),
            What::Preempted(_) => Some(MarkKind::Preemption),
            What::Restarted => Some(MarkKind::Event),
            _ => None,
        };
        let mut marks: Vec<TimelineMark> = Vec::new();
        for Frame { at, entries, .. } in &self.frames {
            let Some(kind) = entries.iter().filter_map(|it| kind(&it.what)).max() else { continue };
            match marks.last_mut() {
                Some(last) if at - last.at < spacing => last.kind = last.kind.max(kind),
                _ => marks.push(TimelineMark { at: *at, kind }),
            }
        }
        marks
    }
}
