//! What colours mean. Views draw in inks, and the theme turns those into a terminal's colours.

use ratatui::style::{Color, Style};

use crate::workload::RequestId;

/// One colour for each concept, in every view. Red is only for trouble.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ink {
    Accent,
    /// Labels and units.
    Dim,
    /// Borders, axes and empty space.
    Faint,
    Good,
    Warning,
    Trouble,
    Queue,
    Prefill,
    Decode,
    /// KV blocks in use.
    Active,
    /// KV kept for a later hit, and the hits themselves.
    Cached,
    /// KV that several requests hold, or that is on the move.
    Shared,
    /// The background of the selected row.
    Selection,
    /// These tell requests apart.
    Sky,
    Gold,
    Lime,
    Violet,
    Peach,
    Aqua,
    Blue,
    Sand,
}

pub(super) type Rgb = [u8; 3];

/// An ink on a dark background, on a light one, and among the terminal's own 16 colours.
pub(super) const PALETTE: [(Ink, Rgb, Rgb, Color); 21] = [
    (Ink::Accent, [0x7a, 0xa2, 0xf7], [0x24, 0x57, 0xc5], Color::LightBlue),
    (Ink::Dim, [0x8b, 0x93, 0xa7], [0x62, 0x69, 0x78], Color::Reset),
    (Ink::Faint, [0x44, 0x4b, 0x60], [0xb0, 0xb5, 0xc0], Color::DarkGray),
    (Ink::Good, [0x9e, 0xce, 0x6a], [0x38, 0x78, 0x1c], Color::Green),
    (Ink::Warning, [0xff, 0x9e, 0x64], [0xb8, 0x50, 0x00], Color::Yellow),
    (Ink::Trouble, [0xf7, 0x66, 0x7e], [0xcb, 0x1f, 0x3c], Color::Red),
    (Ink::Queue, [0xe5, 0xc0, 0x6b], [0x8f, 0x68, 0x00], Color::Yellow),
    (Ink::Prefill, [0xbb, 0x9a, 0xf7], [0x7b, 0x3f, 0xcf], Color::Magenta),
    (Ink::Decode, [0x73, 0xda, 0xa0], [0x0d, 0x7d, 0x4a], Color::Green),
    (Ink::Active, [0x56, 0xc2, 0xf0], [0x00, 0x73, 0xa8], Color::Cyan),
    (Ink::Cached, [0x4f, 0xa3, 0x9e], [0x2f, 0x80, 0x7a], Color::Blue),
    (Ink::Shared, [0xf0, 0x8f, 0xd0], [0xb0, 0x2f, 0x8a], Color::Magenta),
    (Ink::Selection, [0x28, 0x30, 0x48], [0xdf, 0xe6, 0xf7], Color::Reset),
    (Ink::Sky, [0x6c, 0xc8, 0xff], [0x00, 0x6c, 0xb8], Color::Cyan),
    (Ink::Gold, [0xe9, 0xcb, 0x59], [0x79, 0x60, 0x00], Color::Yellow),
    (Ink::Lime, [0xa4, 0xda, 0x61], [0x3d, 0x72, 0x00], Color::Green),
    (Ink::Violet, [0xd0, 0xa0, 0xff], [0x86, 0x3c, 0xd0], Color::Magenta),
    (Ink::Peach, [0xff, 0xb0, 0x88], [0xb0, 0x52, 0x1c], Color::LightYellow),
    (Ink::Aqua, [0x5c, 0xe0, 0xca], [0x00, 0x74, 0x68], Color::LightCyan),
    (Ink::Blue, [0x94, 0xa4, 0xff], [0x45, 0x50, 0xd8], Color::LightBlue),
    (Ink::Sand, [0xd2, 0xc0, 0xa0], [0x7d, 0x66, 0x40], Color::LightGreen),
];

impl Ink {
    /// The shares of something that runs out at which it is a warning, and trouble.
    pub const ALARMS: [f64; 2] = [0.8, 0.95];

    /// Requests take the colours in turn, so neighbours differ.
    pub fn of_request(id: RequestId) -> Self {
        use Ink::*;
        [Sky, Gold, Lime, Violet, Peach, Aqua, Blue, Sand][id.index() % 8]
    }

    /// `self` while there is room, then the alarms.
    pub fn or_alarm(self, share: f64) -> Self {
        let passed = Self::ALARMS.into_iter().filter(|&alarm| share >= alarm).count();
        [self, Self::Warning, Self::Trouble][passed]
    }
}

/// A stand-in colour is an ink, plus this for each step that it has faded towards the background.
pub(super) const FADE_STEP: u8 = 32;
pub(super) const MOST_FADED: u8 = 7;

/// An ink's stand-in at a strength from 0 to 1, for gradients.
pub fn faded(colour: Color, strength: f64) -> Color {
    let Color::Indexed(index) = colour else { return colour };
    let steps = ((1.0 - strength.clamp(0.0, 1.0)) * f64::from(MOST_FADED)).round() as u8;
    if colour == Ink::Faint.into() {
        colour
    } else {
        Color::Indexed(index % FADE_STEP + steps * FADE_STEP)
    }
}

/// A stand-in, which `Theme::apply` replaces.
impl From<Ink> for Color {
    fn from(ink: Ink) -> Self {
        Self::Indexed(ink as u8)
    }
}

impl From<Ink> for Style {
    fn from(ink: Ink) -> Self {
        Self::new().fg(ink.into())
    }
}
