//! Whether the terminal is dark or light.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Background {
    Dark,
    Light,
}

impl Background {
    /// From `COLORFGBG`, like `15;0`.
    pub fn from_variable(value: &str) -> Option<Self> {
        let colour: u8 = value.rsplit(';').next()?.parse().ok()?;
        Some(if matches!(colour, 7 | 9..) { Self::Light } else { Self::Dark })
    }

    /// From a terminal's answer, like `11;rgb:1e1e/1e1e/2e2e`.
    fn from_answer(answer: &str) -> Option<Self> {
        let channels = answer.strip_prefix("11;")?.split_once(':')?.1.split('/');
        let mut luma = 0.0;
        for (channel, weight) in channels.zip([0.3, 0.59, 0.11]) {
            luma += weight * f64::from(channel.chars().next()?.to_digit(16)?);
        }
        Some(if luma >= 8.0 { Self::Light } else { Self::Dark })
    }
}

/// The terminal's answer arrives as key presses; this picks it out. Nothing waits for it, so a
/// terminal that is slow or silent neither delays the first frame nor presses keys.
#[derive(Default)]
pub struct AnswerFilter {
    answer: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Filtered {
    Key,
    Swallowed,
    Answer(Background),
}

impl AnswerFilter {
    pub fn feed(&mut self, key: KeyEvent) -> Filtered {
        match (self.answer.take(), key.modifiers, key.code) {
            (_, KeyModifiers::ALT, KeyCode::Char(']')) => self.answer = Some(String::new()),
            (Some(answer), KeyModifiers::ALT, KeyCode::Char('\\'))
            | (Some(answer), KeyModifiers::CONTROL, KeyCode::Char('g')) => {
                return Background::from_answer(&answer)
                    .map_or(Filtered::Swallowed, Filtered::Answer);
            }
            (Some(answer), KeyModifiers::NONE | KeyModifiers::SHIFT, KeyCode::Char(c))
                if c.is_ascii_hexdigit() || ";rg:/".contains(c) =>
            {
                self.answer = Some(format!("{answer}{c}"));
            }
            _ => return Filtered::Key,
        }
        Filtered::Swallowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_presses_no_keys() {
        let cases = [("ffff/fafa/F0F0", Background::Light), ("1e/1e/2e", Background::Dark)];
        for (colour, background) in cases {
            let mut filter = AnswerFilter::default();
            let alt = |c| KeyEvent::new(KeyCode::Char(c), KeyModifiers::ALT);
            assert_eq!(filter.feed(alt(']')), Filtered::Swallowed);
            for c in format!("11;rgb:{colour}").chars() {
                assert_eq!(filter.feed(KeyCode::Char(c).into()), Filtered::Swallowed);
            }
            assert_eq!(filter.feed(alt('\\')), Filtered::Answer(background));
            assert_eq!(filter.feed(KeyCode::Char('r').into()), Filtered::Key);
        }
    }
}
