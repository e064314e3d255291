//! The charts of a run over time.

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use super::Scene;
use super::layout::Panel;
use crate::base::text::{duration, millis, percent, plural};
use crate::base::time::Nanos;
use crate::live::{Point, Side, Snapshot};
use crate::scenario::TimedEvent;
use crate::tui::action::{Action, Explore};
use crate::tui::theme::Ink;
use crate::tui::widget::Canvas;
use crate::tui::widget::chart::{Chart, Series, Stroke};
use crate::tui::widget::format::{self, compact, or_dash};
use crate::tui::widget::rect::{self, Cut, cells};

pub const CHARTS_PANEL: &str = "Charts";
pub const PANEL: Panel = Panel(CHARTS_PANEL, |canvas, area, scene| {
    draw(canvas, area, scene, |kind| kind.chart(scene.side, scene.state.cursor));
});

/// The narrowest and the lowest that a chart is worth drawing.
const LEAST_WIDTH: u16 = 28;
const LEAST_SMALL_HEIGHT: u16 = 4;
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
    /// Those that these runs have, the most telling first.
    fn all(sides: &[Side]) -> Vec<Self> {
        let changes_workers = |it: &TimedEvent| it.scale_to.is_some() || it.fail_worker.is_some();
        let scales = sides.iter().any(|Side { setup, edits, .. }| {
            setup.scenario.cluster.autoscaler.is_some()
                || setup.scenario.events.iter().chain(edits).any(changes_workers)
        });
        let mut real = sides.iter().filter_map(|side| side.real.as_ref());
        let answering = real.any(|real| real.engines.len() > 1).then_some(Self::Workers);
        let others = [Self::Kv, Self::Requests, Self::Itl, Self::Throughput, Self::Preemptions];
        [Self::Ttft]
            .into_iter()
            .chain(scales.then_some(Self::Workers))
            .chain(others)
            .chain(answering)
            .collect()
    }

    /// The last is the main one.
    fn traces(self) -> &'static [Trace] {
        use Stroke::{Filled, Hatched};
        match self {
            Self::Ttft => &[
                ("p50", Ink::Prefill, Filled, |point| Some(point.ttft?.p50_ms)),
                ("p99", Ink::Prefill, Hatched, |point| Some(point.ttft?.p99_ms)),
            ],
            Self::Itl => &[
                ("p50", Ink::Decode, Filled, |point| Some(point.itl?.p50_ms)),
                ("p99", Ink::Decode, Hatched, |point| Some(point.itl?.p99_ms)),
            ],
            Self::Throughput => {
                &[("output", Ink::Decode, Filled, |point| point.output_tokens_per_second)]
            }
            Self::Requests => &[
                ("in flight", Ink::Accent, Hatched, |point| point.in_flight),
                ("queued", Ink::Queue, Filled, |point| point.queue),
            ],
            Self::Kv => &[("active", Ink::Active, Filled, |point| point.kv)],
            Self::Preemptions => {
                &[("count", Ink::Warning, Filled, |p| Some(p.preemptions? as f64))]
            }
            Self::Workers => &[("active", Ink::Accent, Filled, |point| point.workers)],
        }
    }

    fn title_and_unit(self) -> (&'static str, fn(f64) -> String) {
        match self {
            Self::Ttft => ("TTFT", millis),
            Self::Itl => ("ITL", millis),
            Self::Throughput => ("Tokens/s", compact),
            Self::Requests => ("Requests", compact),
            Self::Kv => ("KV", percent),
            Self::Preemptions => ("Preemptions", compact),
            Self::Workers => ("Workers", compact),
        }
    }

    /// A real server's percentiles come from coarse buckets.
    fn qualifier(self, is_real: bool) -> &'static str {
        if is_real && matches!(self, Self::Ttft | Self::Itl) { "~" } else { "" }
    }

    pub fn chart(self, side: &Side, cursor: Option<Nanos>) -> Chart {
        let ((title, unit), points) = (self.title_and_unit(), &side.chart.points);
        let read = cursor.and_then(|time| points.get(side.chart.nearest(time)?)).or(points.last());
        let series = self.traces().iter().map(|&(name, ink, stroke, value)| {
            let points = points.iter().filter_map(|it| Some((it.at, value(it)?)));
            Series { name, ink, stroke, points: points.collect(), reading: read.and_then(value) }
        });
        let covers = or_dash(read, |point| match cursor {
            Some(_) => span_of(point),
            None => format!("last {}", duration(point.length)),
        });
        // While the run is young, a half or a quarter of the axis is enough.
        let (from, whole) = (side.chart.from, side.chart.to - side.chart.from);
        let length = [whole / 4, whole / 2].into_iter().find(|it| side.position.time <= from + it);
        let slo = side.setup.scenario.slo.as_ref().filter(|_| self == Self::Ttft);
        Chart {
            title,
            unit,
            span: from..from + length.unwrap_or(whole),
            series: series.collect(),
            least_top: if self == Self::Kv { 1.0 } else { 2.0 },
            limit: slo.and_then(|slo| slo.ttft_ms),
            has_alarms: self == Self::Kv,
            covers,
            cursor: cursor.and(read).map(|point| point.at),
            point_length: side.real.as_ref().and(points.iter().map(|point| point.length).max()),
            gaps: side.chart.gaps.clone(),
            qualifier: self.qualifier(side.real.is_some()),
        }
    }
}

pub fn chart_count(snapshot: &Snapshot) -> usize {
    ChartKind::all(&snapshot.sides).len()
}

/// The time that a point covers, like `1 s to 00:42`.
pub fn span_of(point: &Point) -> String {
    format!("{} to {}", duration(point.length), format::short_clock(point.at))
}

/// Each chart's name and its values at a point, the latencies first. `main_only`: of the lines
/// that a comparison draws.
pub fn readings(snapshot: &Snapshot, point: &Point, main_only: bool) -> Vec<(String, String)> {
    let mut kinds = ChartKind::all(&snapshot.sides);
    kinds.sort_by_key(|kind| !matches!(kind, ChartKind::Ttft | ChartKind::Itl));
    let mut readings = Vec::new();
    for kind in kinds {
        let ((title, unit), traces) = (kind.title_and_unit(), kind.traces());
        let traces = traces.iter().skip(if main_only { traces.len() - 1 } else { 0 });
        let write = |value| format!("{}{}", kind.qualifier(snapshot.real().is_some()), unit(value));
        let values = traces.map(|trace| (trace.0.to_owned(), or_dash(trace.3(point), write)));
        let (names, values): (Vec<_>, Vec<_>) = values.unzip();
        match kind {
            ChartKind::Ttft | ChartKind::Itl => {
                readings.push((format!("{title} {}", names.join("/")), values.join("/")))
            }
            ChartKind::Requests => readings.extend(names.into_iter().zip(values)),
            ChartKind::Kv => readings.push((title.into(), values.concat())),
            _ => readings.push((title.to_lowercase(), values.concat())),
        }
    }
    readings
}

/// One large chart, and beside or below it as many of the others as fit.
pub fn draw(canvas: &mut Canvas, mut area: Rect, scene: Scene, chart: impl Fn(ChartKind) -> Chart) {
    let kinds = ChartKind::all(&scene.snapshot.sides);
    let others = cells(kinds.len() - 1);
    let grid = |width: u16, height: u16| {
        let columns = (width / LEAST_WIDTH).min(others);
        (columns, others.div_ceil(columns.max(1)).min(height / LEAST_SMALL_HEIGHT))
    };
    let (beside, below) =
        (grid(area.width / 2 + 2, area.height), grid(area.width, area.height / 2));
    let (rest, (columns, rows)) = if area.height >= 14
        && below.0 * below.1 >= (beside.0 * beside.1).min(others)
        && area.width < 6 * area.height
    {
        (area.cut_bottom((below.1 * 8).min(area.height / 2)), below)
    } else {
        (area.cut_right((beside.0 * 36).min(area.width / 2 + 2)), beside)
    };
    let main = scene.state.main_chart % kinds.len();
    chart(kinds[main]).draw(canvas, area);

    let count = (columns * rows).min(others);
    let in_row = |row: u16| count / rows.max(1) + u16::from(row < count % rows.max(1));
    let places =
        (0..).zip(rect::down(rest, rows)).flat_map(|(row, it)| rect::across(it, in_row(row)));
    for (mut place, index) in places.zip((main + 1..).map(|index| index % kinds.len())) {
        chart(kinds[index]).draw(canvas, place);
        canvas.on_click(place.cut_top(1), Action::Explore(Explore::MainChart(index)));
    }
    if count < others && area.height >= 3 {
        let sign = format!("─ O +{} ", plural(others - count, "chart")).fg(Ink::Accent);
        let mut border = area.cut_bottom(1);
        border.cut_right(1);
        let mut place = border.cut_right(cells(sign.width()));
        // A time on the axis that the sign would cut in two goes whole.
        let cut = border
            .columns()
            .rev()
            .take_while(|it| canvas.buffer[(it.x, it.y)].symbol() != "─")
            .count();
        canvas.fill(border.cut_right(cells(cut)), '─', Ink::Faint);
        canvas.text(place, sign);
        canvas.fill(place.cut_left(1), '─', Ink::Faint);
        canvas.on_click(place, Action::Explore(Explore::NextChart));
    }
}
