//! Numbers as programs and spreadsheets write them, read exactly, with no float in between.

use std::borrow::Cow;

use crate::trace::error::quote;

/// Besides the comma and the point, these may stand between thousands.
const GAPS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\'', '’', '_'];

/// A number that is not negative: `digits` × 10^`exponent`.
#[derive(Clone, Copy, Debug)]
pub struct Decimal {
    digits: u128,
    exponent: i32,
}

impl Decimal {
    /// Reads `12`, `1.5` or `2e3`.
    pub fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = match text.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, exponent.parse::<i16>().ok()?),
            None => (text, 0),
        };
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let mut number = Self { digits: 0, exponent: i32::from(exponent) - fraction.len() as i32 };
        for byte in whole.bytes().chain(fraction.bytes()) {
            let digit = char::from(byte).to_digit(10)?;
            if number.digits < 10_u128.pow(30) {
                number.digits = number.digits * 10 + u128::from(digit);
            } else {
                number.exponent += 1;
            }
        }
        (whole.len() + fraction.len() > 0).then_some(number)
    }

    /// It times 10^`shift`, to the nearest whole number, unless that overflows.
    pub fn shifted(self, shift: i32) -> Option<u64> {
        let exponent = self.exponent + shift;
        let value = match 10_u128.checked_pow(exponent.unsigned_abs()) {
            _ if self.digits == 0 => 0,
            power if exponent >= 0 => self.digits.checked_mul(power?)?,
            power => power.map_or(0, |power| (self.digits + power / 2) / power),
        };
        value.try_into().ok()
    }

    pub fn is_whole(self) -> bool {
        let power = || 10_u128.checked_pow(self.exponent.unsigned_abs());
        self.exponent >= 0 || power().map_or(self.digits, |power| self.digits % power) == 0
    }
}

/// Works out, as a file goes by, which of the comma and the point is its decimal mark.
///
/// Most numbers show it. `1,234` does not, and is read by what the others have shown.
#[derive(Debug, Default)]
pub struct Notation {
    /// Semicolons or tabs separate the columns, as they do where the comma is the decimal mark.
    is_regional: bool,
    shown: Option<char>,
    /// The mark that a number was read with before any was shown, and that number.
    guessed: Option<(char, String)>,
}

impl Notation {
    pub fn for_delimiter(delimiter: u8) -> Self {
        Self { is_regional: delimiter != b',', ..Self::default() }
    }

    /// A whole number from 0 to `most`.
    pub fn count(&mut self, text: &str, most: u32) -> Result<u32, String> {
        let count = match text.parse::<u64>() {
            Ok(count) => Some(count),
            Err(_) => match self.read(text, true)? {
                number if number.is_whole() => number.shifted(0),
                _ => return Err(format!("{} is not a whole number", quote(text))),
            },
        };
        let count =
            count.and_then(|count| u32::try_from(count).ok()).filter(|&count| count <= most);
        count.ok_or_else(|| {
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
        match text.parse::<u64>() {
            Ok(whole) => Ok(Decimal { digits: whole.into(), exponent: 0 }),
            Err(_) => self.read(text, false),
        }
    }

    /// A warning, if the whole file never settled how a number was meant.
    pub fn doubt(&self) -> Option<String> {
        let (mark, number) = self.guessed.as_ref().filter(|_| self.shown.is_none())?;
        Some(format!(
            "{} could be read two ways; `{mark}` was taken as the decimal mark",
            quote(number)
        ))
    }

    fn read(&mut self, text: &str, is_count: bool) -> Result<Decimal, String> {
        let not_a_number = || format!("{} is not a number", quote(text));
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let is_numeric = |c: char| c.is_ascii_digit() || ".,eE+-".contains(c) || GAPS.contains(&c);
        if !unsigned.chars().all(is_numeric) {
            return Err(not_a_number());
        }
        let mark = self.decimal_mark(unsigned, is_count)?;
        let number = plain(unsigned, mark).and_then(|plain| Decimal::parse(&plain));
        match number.ok_or_else(not_a_number)? {
            number if text.starts_with('-') && number.digits > 0 => {
                Err(format!("{} is negative", quote(text)))
            }
            number => Ok(number),
        }
    }

    fn decimal_mark(&mut self, text: &str, is_count: bool) -> Result<char, String> {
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

fn ambiguous(text: &str) -> String {
    format!(
        "{} is ambiguous: its mark may be decimal or separate thousands; save the file without \
         thousands separators and padded decimals",
        quote(text)
    )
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
fn plain(text: &str, mark: char) -> Option<Cow<'_, str>> {
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
    match whole.contains(is_separator) {
        false if mark == '.' => Some(text.into()),
        true if !is_grouped(whole) => None,
        _ => Some(format!("{}.{fraction}", whole.replace(is_separator, "")).into()),
    }
}
