//! The glyphs that must meet their neighbours, as paths. A font leaves gaps between them, or lacks
//! them.

/// The size of a cell, in pixels.
pub const WIDTH: f64 = 9.0;
pub const HEIGHT: f64 = 18.0;

/// How a path is painted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Brush {
    Line,
    Dashes,
    HeavyLine,
    Dots,
    Fill,
}

impl Brush {
    pub fn attributes(self, colour: &str) -> String {
        let stroke = |more: &str| format!(r#"fill="none" stroke="{colour}"{more}"#);
        match self {
            Self::Line => stroke(""),
            Self::Dashes => stroke(r#" stroke-dasharray="3 1.5""#),
            Self::HeavyLine => stroke(r#" stroke-width="3""#),
            Self::Dots => stroke(r#" stroke-width="2.6" stroke-linecap="round""#),
            Self::Fill => format!(r#"fill="{colour}""#),
        }
    }
}

/// Whether several of `glyph` in a row make one longer shape.
pub fn stretches(glyph: char) -> bool {
    matches!(glyph, '─' | '╌' | '━' | '▀'..='█')
}

/// The path of `count` of `glyph`, from the cell whose top left is at `x`, `y`.
pub fn path(glyph: char, x: f64, y: f64, count: usize) -> Option<(Brush, String)> {
    let length = WIDTH * count as f64;
    // On half pixels, where a thin line is sharp.
    let (centre, middle) = (x + WIDTH / 2.0, y + HEIGHT / 2.0 + 0.5);
    let (right, bottom) = (x + WIDTH, y + HEIGHT);
    let across = || format!("M{x} {middle}h{length}");
    let down = || format!("M{centre} {y}V{bottom}");
    let corner = |side: f64, end: f64| {
        let bend = middle + (end - middle).signum() * WIDTH / 2.0;
        (Brush::Line, format!("M{side} {middle}Q{centre} {middle} {centre} {bend}V{end}"))
    };
    let block = |top: f64, height: f64| format!("M{x} {top}h{length}v{height}H{x}z");
    Some(match glyph {
        '─' => (Brush::Line, across()),
        '╌' => (Brush::Dashes, across()),
        '━' => (Brush::HeavyLine, across()),
        '│' => (Brush::Line, down()),
        '┃' => (Brush::HeavyLine, down()),
        '╭' => corner(right, bottom),
        '╮' => corner(x, bottom),
        '╰' => corner(right, y),
        '╯' => corner(x, y),
        '├' => (Brush::Line, format!("{}M{centre} {middle}H{right}", down())),
        '┤' => (Brush::Line, format!("{}M{x} {middle}H{centre}", down())),
        '▀' => (Brush::Fill, block(y, HEIGHT / 2.0)),
        '▁'..='█' => {
            let height = HEIGHT * f64::from(glyph as u32 - '▀' as u32) / 8.0;
            (Brush::Fill, block(bottom - height, height))
        }
        '\u{2800}'..='\u{28ff}' => (Brush::Dots, braille(glyph as u8, x, y)),
        _ => return None,
    })
}

fn braille(dots: u8, x: f64, y: f64) -> String {
    /// The column and row of each bit.
    const PLACES: [(u8, u8); 8] = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)];
    let dot = |(_, (column, row)): (u8, (u8, u8))| {
        let [across, down] = [column, row].map(|place| f64::from(place) + 0.5);
        format!("M{} {}h0", x + across * WIDTH / 2.0, y + down * HEIGHT / 4.0)
    };
    (0..).zip(PLACES).filter(|(bit, _)| dots & (1 << bit) != 0).map(dot).collect()
}
