//! Lines and dots on two axes, as SVG.

use maud::{Markup, html};

use super::clip;

/// The size of the picture, and the edges of the plot in it.
const SIZE: (f64, f64) = (440.0, 230.0);
const ACROSS: (f64, f64) = (66.0, 412.0);
const UP: (f64, f64) = (190.0, 10.0);
/// A range wider than this ratio gets a logarithmic axis.
const WIDEST_LINEAR: f64 = 50.0;
/// More dots than this are not named.
const MOST_LABELS: usize = 40;

pub struct Plot {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
    /// A level of the objective, on the upright axis.
    pub bound: Option<f64>,
}

pub struct Axis {
    /// Only the level axis shows it.
    pub title: String,
    /// Writes a value.
    pub show: fn(f64) -> String,
    /// Default: round numbers.
    pub ticks: Option<Vec<f64>>,
    pub may_be_logarithmic: bool,
}

pub struct Series {
    pub name: String,
    /// A class of the style sheet.
    pub colour: &'static str,
    pub points: Vec<(f64, f64)>,
    pub mark: Mark,
}

pub enum Mark {
    Line,
    /// With a label for each.
    Dots(Vec<String>),
}

impl Axis {
    pub fn linear(title: &str, show: fn(f64) -> String) -> Self {
        Self { title: title.into(), show, ticks: None, may_be_logarithmic: false }
    }

    pub fn wide(title: &str, show: fn(f64) -> String) -> Self {
        Self { may_be_logarithmic: true, ..Self::linear(title, show) }
    }

    fn scale(&self, values: impl Iterator<Item = f64>, pixels: (f64, f64)) -> Scale {
        let finite = values.filter(|value| value.is_finite());
        let (low, high) =
            finite.fold((f64::MAX, 0.0), |(low, high), it| (it.min(low), it.max(high)));
        let is_logarithmic = self.may_be_logarithmic && low > 0.0 && high > WIDEST_LINEAR * low;
        let ticks = match &self.ticks {
            Some(ticks) => ticks.clone(),
            None if is_logarithmic => {
                let powers = libm::log10(low).floor() as i32..=libm::log10(high).ceil() as i32;
                powers.map(|power| 10_f64.powi(power)).collect()
            }
            None => {
                let high = if high > 0.0 { high } else { 1.0 };
                let unit = libm::exp10(libm::log10(high / 5.0).floor());
                let steps = [1.0, 2.0, 5.0].map(|times| times * unit);
                let step = steps.into_iter().find(|step| 5.0 * step >= high).unwrap_or(10.0 * unit);
                (0..=(high / step).ceil() as u32).map(|index| f64::from(index) * step).collect()
            }
        };
        Scale { ticks, is_logarithmic, pixels }
    }
}

struct Scale {
    /// The first and the last are its ends.
    ticks: Vec<f64>,
    is_logarithmic: bool,
    pixels: (f64, f64),
}

impl Scale {
    /// To a tenth of a pixel.
    fn place(&self, value: f64) -> f64 {
        let warp = |value: f64| if self.is_logarithmic { libm::log(value) } else { value };
        let [low, high] = [0, self.ticks.len() - 1].map(|end| warp(self.ticks[end]));
        let share = ((warp(value) - low) / (high - low)).clamp(0.0, 1.0);
        ((self.pixels.0 + share * (self.pixels.1 - self.pixels.0)) * 10.0).round() / 10.0
    }
}

impl Plot {
    pub(super) fn draw(&self) -> Markup {
        let points = || self.series.iter().flat_map(|series| &series.points);
        let x = self.x.scale(points().map(|point| point.0), ACROSS);
        let y = self.y.scale(points().map(|point| point.1).chain(self.bound), UP);
        let has_labels = points().count() <= MOST_LABELS;
        let line = |series: &Series| {
            let places =
                series.points.iter().map(|it| format!("{},{}", x.place(it.0), y.place(it.1)));
            places.collect::<Vec<_>>().join(" ")
        };
        let title = clip(&self.title, 200);
        html! { figure {
            figcaption { (title) @if y.is_logarithmic { " (logarithmic)" } }
            svg viewBox={ "0 0 " (SIZE.0) " " (SIZE.1) } role="img" aria-label=(title) {
                @for &tick in &y.ticks {
                    line.grid x1=(ACROSS.0) x2=(ACROSS.1) y1=(y.place(tick)) y2=(y.place(tick)) {}
                    text x=(ACROSS.0 - 6.0) y=(y.place(tick) + 4.0) text-anchor="end" { ((self.y.show)(tick)) }
                }
                @for &tick in &x.ticks {
                    text x=(x.place(tick)) y=(UP.0 + 17.0) text-anchor="middle" { ((self.x.show)(tick)) }
                }
                text x=(ACROSS.0.midpoint(ACROSS.1)) y=(SIZE.1 - 5.0) text-anchor="middle" { (clip(&self.x.title, 60)) }
                @if let Some(at) = self.bound.map(|bound| y.place(bound)) {
                    line.bound x1=(ACROSS.0) x2=(ACROSS.1) y1=(at) y2=(at) {}
                }
                @for series in &self.series {
                    g class=(series.colour) { @match &series.mark {
                        Mark::Line => { polyline points=(line(series)) {} }
                        Mark::Dots(labels) => { @for (point, label) in series.points.iter().zip(labels) {
                            circle cx=(x.place(point.0)) cy=(y.place(point.1)) r="4" {}
                            @if has_labels { text x=(x.place(point.0) + 6.0) y=(y.place(point.1) + 4.0) { (label) } }
                        } }
                    } }
                }
            }
            div.legend {
                @for series in self.series.iter().filter(|it| !it.name.is_empty() && !it.points.is_empty()) {
                    (key(series.colour, &clip(&series.name, 120)))
                }
                @if self.bound.is_some() { span { span.bad { "- - " } "the objective" } }
            }
        } }
    }
}

/// One entry of a legend.
pub fn key(colour: &str, name: &str) -> Markup {
    html! { span { span class=(colour) { "■ " } (name) } }
}
