//! Fits a drawn frame to the terminal: its background, its colour depth and its glyphs.
//!
//! Views know nothing of these. They draw in [`Ink`]s and Unicode, and [`Theme::apply`] comes last.

mod ascii;
mod background;
mod ink;

use ratatui::buffer::{Buffer, Cell};
use ratatui::style::{Color, Modifier};

pub use self::background::{AnswerFilter, Background, Filtered};
use self::ink::{FADE_STEP, MOST_FADED, PALETTE, Rgb};
pub use self::ink::{Ink, faded};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    None,
    Ansi16,
    Ansi256,
    True,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Theme {
    pub depth: Depth,
    /// While it is unknown, colours are the mid-tones that read on either.
    pub background: Option<Background>,
    pub ascii: bool,
}

impl Theme {
    /// What the environment says of the terminal.
    pub fn detect(variable: impl Fn(&str) -> Option<String>) -> Self {
        let value = |name| variable(name).unwrap_or_default();
        let term = value("TERM");
        let depth = if !value("NO_COLOR").is_empty() || term.starts_with("vt") {
            Depth::None
        } else if matches!(&*value("COLORTERM"), "truecolor" | "24bit") {
            Depth::True
        } else if ["256", "direct", "kitty", "alacritty"].iter().any(|name| term.contains(name)) {
            Depth::Ansi256
        } else {
            Depth::Ansi16
        };
        let background = Background::from_variable(&value("COLORFGBG"));
        Self { depth, background, ascii: term == "linux" || term.starts_with("vt") }
    }

    /// Whether knowing the background would change any colour.
    pub fn wants_background(&self) -> bool {
        self.background.is_none() && matches!(self.depth, Depth::Ansi256 | Depth::True)
    }

    pub fn apply(&self, frame: &mut Buffer) {
        let mut known = [None; 256];
        let mut resolve =
            |index: u8| *known[usize::from(index)].get_or_insert_with(|| self.colour(index));
        let can_tint = self.background.is_some() && resolve(Ink::Selection as u8) != Color::Reset;
        for cell in &mut frame.content {
            if cell.bg == Ink::Selection.into() && !can_tint {
                cell.bg = Color::Reset;
                cell.modifier |= Modifier::BOLD;
            }
            if self.depth == Depth::None && cell.fg == Ink::Faint.into() {
                cell.modifier |= Modifier::DIM;
            }
            for colour in [&mut cell.fg, &mut cell.bg] {
                if let Color::Indexed(ink) = *colour {
                    *colour = resolve(ink);
                }
            }
            if self.ascii {
                make_ascii(cell);
            }
        }
    }

    /// The most faded is still half way from the background to the ink.
    fn colour(&self, index: u8) -> Color {
        let (_, dark, light, basic) = PALETTE[usize::from(index % FADE_STEP)];
        let (ink, ground): (Rgb, f64) = match self.background {
            Some(Background::Dark) => (dark, 26.0),
            Some(Background::Light) => (light, 255.0),
            None => (std::array::from_fn(|channel| dark[channel].midpoint(light[channel])), 128.0),
        };
        let fade = f64::from(index / FADE_STEP) / f64::from(MOST_FADED) / 2.0;
        let [red, green, blue] =
            ink.map(|it| (f64::from(it) * (1.0 - fade) + ground * fade).round() as u8);
        match self.depth {
            Depth::None => Color::Reset,
            Depth::Ansi16 => basic,
            Depth::Ansi256 => Color::Indexed(nearest_of_256([red, green, blue])),
            Depth::True => Color::Rgb(red, green, blue),
        }
    }
}

fn make_ascii(cell: &mut Cell) {
    if let Some(glyph) = cell.symbol().chars().find(|glyph| !glyph.is_ascii()) {
        cell.set_char(ascii::stand_in(glyph));
    }
}

/// Among the colour cube and the greys; the first 16 are the user's to redefine.
fn nearest_of_256(wanted: Rgb) -> u8 {
    let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * step };
    let rgb = |index: u8| match index {
        232.. => [8 + 10 * (index - 232); 3],
        _ => [(index - 16) / 36, (index - 16) / 6 % 6, (index - 16) % 6].map(level),
    };
    let distance = |index: &u8| -> u32 {
        rgb(*index).iter().zip(wanted).map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum()
    };
    (16..=255).min_by_key(distance).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detect(variables: &[(&str, &str)]) -> Theme {
        Theme::detect(|name| variables.iter().find(|v| v.0 == name).map(|v| v.1.to_owned()))
    }

    #[test]
    fn the_environment_sets_depth_and_background() {
        assert_eq!(detect(&[("TERM", "xterm")]).depth, Depth::Ansi16);
        assert_eq!(detect(&[("TERM", "tmux-256color"), ("NO_COLOR", "")]).depth, Depth::Ansi256);
        assert_eq!(detect(&[("COLORTERM", "truecolor")]).depth, Depth::True);
        assert_eq!(detect(&[("COLORTERM", "truecolor"), ("NO_COLOR", "1")]).depth, Depth::None);
        assert_eq!(detect(&[("COLORFGBG", "0;default;15")]).background, Some(Background::Light));
        assert!(detect(&[("TERM", "linux")]).ascii);
    }

    /// WCAG's ratio: 4.5 is its floor for text, 3 for graphics and bold text.
    fn contrast(a: Rgb, b: Rgb) -> f64 {
        let luminance = |rgb: Rgb| -> f64 {
            let linear = rgb.map(|c| ((f64::from(c) / 255.0 + 0.055) / 1.055).powf(2.4));
            0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05
        };
        (luminance(a) / luminance(b)).max(luminance(b) / luminance(a))
    }

    #[test]
    fn text_reads_on_dark_and_on_light() {
        let (black, white) = ([0x1a; 3], [0xff; 3]);
        for (index, (ink, dark, light, _)) in PALETTE.into_iter().enumerate() {
            assert!(ink as usize == index && index < FADE_STEP.into());
            if !matches!(ink, Ink::Faint | Ink::Selection) {
                assert!(contrast(dark, black) >= 4.5 && contrast(light, white) >= 4.5, "{ink:?}");
                let middle = std::array::from_fn(|c| dark[c].midpoint(light[c]));
                assert!(contrast(middle, black).min(contrast(middle, white)) >= 2.8, "{ink:?}");
            }
        }
    }

    #[test]
    fn a_palette_colour_maps_to_itself() {
        assert_eq!([[95, 135, 255], [48, 48, 48]].map(nearest_of_256), [69, 236]);
    }
}
