//! Numbers as programs and spreadsheets write them, read exactly, with no float in between.

use rust_decimal::Decimal;
use rust_decimal::RoundingStrategy::MidpointAwayFromZero;

use crate::scenario::DecimalMark;
use crate::trace::error::quote;

/// Besides the comma and the point, these may stand between thousands.
const GAPS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\'', '’', '_'];

/// `number` times 10^`digits`, to the nearest whole number, unless that overflows.
pub fn scaled(number: Decimal, digits: i32) -> Option<u64> {
    let product = number.checked_mul(10_u64.pow(digits as u32).into())?;
    product.round_dp_with_strategy(0, MidpointAwayFromZero).try_into().ok()
}

/// Reads `12`, `1.5` or `2e3`. What is out of range becomes 0 or the largest.
pub fn parse(text: &str) -> Option<Decimal> {
    let size = text.parse::<f64>().ok()?.abs();
    let exact = text.parse().or_else(|_| Decimal::from_scientific(text));
    Some(exact.unwrap_or(if size < 1.0 { Decimal::ZERO } else { Decimal::MAX }))
}

/// Works out, as a file goes by, which of the comma and the point is its decimal mark.
///
/// Most numbers show it. `1,234` does not, and is read by what the others have shown.
#[derive(Debug, Default)]
pub struct Notation {
    /// Semicolons or tabs separate the columns, as they do where the comma is the decimal mark.
    is_regional: bool,
    given: Option<char>,
    shown: Option<char>,
    /// How the user can settle a doubt.
    remedy: &'static str,
    /// The mark that a number was read with before any was shown, and that number.
    guessed: Option<(char, String)>,
}

impl Notation {
    pub fn new(delimiter: u8, mark: Option<DecimalMark>, remedy: &'static str) -> Self {
        let given = mark.map(|mark| if mark == DecimalMark::Comma { ',' } else { '.' });
        Self { is_regional: delimiter != b',', given, remedy, ..Self::default() }
    }

    /// A whole number from 0 to `most`.
    pub fn count(&mut self, text: &str, most: u32) -> Result<u32, String> {
        let count = match text.parse() {
            Ok(count) => Some(count),
            Err(_) => match self.read(text, true)? {
                number if number.is_integer() => u32::try_from(number).ok(),
                _ => return Err(format!("{} is not a whole number", quote(text))),
            },
        };
        count.filter(|&count| count <= most).ok_or_else(|| {
            format!("{} is over the limit of {}", quote(text), crate::base::text::count(most))
        })
    }

    /// A whole number of either sign.
    pub fn signed(&mut self, text: &str) -> Result<i32, String> {
        let (sign, size, most) = match text.strip_prefix('-') {
            Some(size) => (-1, size, i32::MIN.unsigned_abs()),
            None => (1, text, i32::MAX.unsigned_abs()),
        };
        Ok((sign * i64::from(self.count(size, most)?)) as i32)
    }

    pub fn decimal(&mut self, text: &str) -> Result<Decimal, String> {
        text.parse::<u64>().map(Decimal::from).or_else(|_| self.read(text, false))
    }

    pub fn real(&mut self, text: &str) -> Result<f64, String> {
        // By way of text, as only that rounds to the nearest float.
        Ok(self.decimal(text)?.to_string().parse().unwrap_or(f64::NAN))
    }

    /// A warning, if the whole file never settled how a number was meant.
    pub fn doubt(&self) -> Option<String> {
        let (mark, number) = self.guessed.as_ref().filter(|_| self.shown.is_none())?;
        let (number, remedy) = (quote(number), self.remedy);
        Some(format!(
            "{number} could be read two ways; `{mark}` was taken as the decimal mark; {remedy}"
        ))
    }

    fn read(&mut self, text: &str, is_count: bool) -> Result<Decimal, String> {
        let not_a_number = || format!("{} is not a number", quote(text));
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let is_numeric = |c: char| c.is_ascii_digit() || ".,eE+-".contains(c) || GAPS.contains(&c);
        if !unsigned.chars().all(is_numeric) {
            return Err(not_a_number());
        }
        let mark = self.given.map_or_else(|| self.decimal_mark(unsigned, is_count), Ok)?;
        let number = plain(unsigned, mark).and_then(|plain| parse(&plain));
        match number.ok_or_else(not_a_number)? {
            number if number.is_zero() || number > Decimal::ZERO && !text.starts_with('-') => {
                Ok(number)
            }
            _ => Err(format!("{} is negative", quote(text))),
        }
    }

    fn decimal_mark(&mut self, text: &str, is_count: bool) -> Result<char, String> {
        let remedy = self.remedy;
        let ambiguous = |text: &str| {
            format!(
                "{} is ambiguous: its mark may be decimal or separate thousands; {remedy}",
                quote(text)
            )
        };
        let other = |mark| if mark == '.' { ',' } else { '.' };
        let Some(last) = text.chars().rfind(|c| ".,".contains(*c)) else { return Ok('.') };
        let shown = if text.contains(other(last)) || text.contains(GAPS) || !is_grouped(text) {
            last
        } else if text.matches(last).count() > 1 {
            other(last)
        } else if let Some(mark) = self.shown {
            return Ok(mark);
        } else if last == '.' && !self.is_regional {
            return Ok('.');
        } else if is_count && (!text.ends_with("000") || !self.is_regional) {
            other(last)
        } else if is_count {
            return Err(ambiguous(text));
        } else {
            let mark = if self.is_regional { last } else { '.' };
            match self.guessed.get_or_insert_with(|| (mark, text.to_owned())) {
                (guess, _) if *guess == mark => return Ok(mark),
                _ => return Err(ambiguous(text)),
            }
        };
        if let Some((_, number)) = self.guessed.as_ref().filter(|(guess, _)| *guess != shown) {
            return Err(format!("after {}, the earlier {}", quote(text), ambiguous(number)));
        }
        self.shown = Some(shown);
        Ok(shown)
    }
}

fn is_separator(c: char) -> bool {
    c == '.' || c == ',' || GAPS.contains(&c)
}

/// Whether it is digits in threes, like `12,345,678`.
fn is_grouped(text: &str) -> bool {
    let mut groups = text.split(is_separator);
    let first = groups.next().unwrap_or_default();
    (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && groups.all(|group| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit()))
}

/// `text` with a decimal point and no thousands separators.
fn plain(text: &str, mark: char) -> Option<String> {
    let whole = text.split(mark).next()?;
    let fraction = text[whole.len()..].replacen(mark, ".", 1);
    (!whole.contains(is_separator) || is_grouped(whole))
        .then(|| whole.replace(is_separator, "") + &fraction)
}
