//! The charts of a run over time.

use ratatui::layout::Rect;

use crate::base::text::{millis, percent};
use crate::live::{Point, Side};
use crate::tui::theme::Ink;
use crate::tui::widget::chart::{Chart, Series, Stroke};
use crate::tui::widget::format::compact;
use crate::tui::widget::{Canvas, rect};

/// The narrowest and the lowest that a chart is worth drawing.
const LEAST_WIDTH: u16 = 26;
pub const LEAST_HEIGHT: u16 = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChartKind {
    Ttft,
    Itl,
    Throughput,
    Requests,
    Kv,
    Preemptions,
    Workers,
}

type Trace = (&'static str, Ink, Stroke, fn(&Point) -> Option<f64>);

impl ChartKind {
    /// The six that tell most about these runs, in that order.
    pub fn shown_for(sides: &[Side]) -> [Self; 6] {
        let scales = sides.iter().any(|side| {
            let first: u32 = side.setup.groups.iter().map(|group| group.workers).sum();
            side.workers.len() > first as usize || side.tally.worker_failures > 0
        });
        let last = if scales { Self::Workers } else { Self::Preemptions };
        [Self::Ttft, Self::Itl, Self::Throughput, Self::Requests, Self::Kv, last]
    }

    /// The last is the main one.
    fn traces(self) -> &'static [Trace] {
        use Stroke::{Dotted, Filled, Solid};
        match self {
            Self::Ttft => &[
                ("p50", Ink::Dim, Dotted, |point| Some(point.ttft?.p50_ms)),
                ("p99", Ink::Prefill, Solid, |point| Some(point.ttft?.p99_ms)),
            ],
            Self::Itl => &[
                ("p50", Ink::Dim, Dotted, |point| Some(point.itl?.p50_ms)),
                ("p99", Ink::Decode, Solid, |point| Some(point.itl?.p99_ms)),
            ],
            Self::Throughput => {
                &[("output", Ink::Decode, Filled, |point| Some(point.output_tokens_per_second))]
            }
            Self::Requests => &[
                ("in flight", Ink::Accent, Solid, |point| Some(point.in_flight)),
                ("queued", Ink::Queue, Filled, |point| Some(point.queue)),
            ],
            Self::Kv => &[("active", Ink::Active, Filled, |point| Some(point.kv))],
            Self::Preemptions => &[("count", Ink::Warning, Filled, |p| Some(p.preemptions as f64))],
            Self::Workers => &[("active", Ink::Accent, Filled, |point| Some(point.workers))],
        }
    }

    pub fn chart(self, side: &Side) -> Chart {
        let slo = side.setup.scenario.slo.as_ref();
        let (title, unit, limit): (_, fn(f64) -> String, _) = match self {
            Self::Ttft => ("TTFT", millis, slo.and_then(|slo| slo.ttft_ms)),
            Self::Itl => ("ITL", millis, None),
            Self::Throughput => ("Tokens/s", compact, None),
            Self::Requests => ("Requests", compact, None),
            Self::Kv => ("KV blocks", percent, None),
            Self::Preemptions => ("Preemptions", compact, None),
            Self::Workers => ("Workers", compact, None),
        };
        let series = self.traces().iter().map(|&(name, ink, stroke, value)| {
            let points = side.chart.points.iter().filter_map(|p| Some((p.at, value(p)?)));
            Series { name, ink, stroke, points: points.collect() }
        });
        let least_top = if self == Self::Kv { 1.0 } else { 2.0 };
        // While the run is young, a half or a quarter of the axis is enough.
        let (from, whole) = (side.chart.from, side.chart.to - side.chart.from);
        let length = [whole / 4, whole / 2].into_iter().find(|it| side.position.time <= from + it);
        let span = from..from + length.unwrap_or(whole);
        Chart { title, unit, span, series: series.collect(), least_top, limit }
    }
}

/// As many of `charts` as fit, up to three in a row.
pub fn grid(canvas: &mut Canvas, area: Rect, charts: impl Iterator<Item = Chart>) {
    if area.height < LEAST_HEIGHT {
        return;
    }
    let columns = (area.width / LEAST_WIDTH).clamp(1, 3);
    let rows = (area.height / 7).clamp(1, 6 / columns);
    let places = rect::down(area, rows).flat_map(|row| rect::across(row, columns));
    places.zip(charts).for_each(|(place, chart)| chart.draw(canvas, place));
}

pub fn draw(canvas: &mut Canvas, area: Rect, side: &Side) {
    let kinds = ChartKind::shown_for(std::slice::from_ref(side));
    grid(canvas, area, kinds.into_iter().map(|kind| kind.chart(side)));
}
