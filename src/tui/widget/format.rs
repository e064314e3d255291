//! Figures in the few columns that the screen has for them.

use crate::base::text::{self, DASH};
use crate::base::time::{MILLISECOND, Nanos, SECOND};

/// `00:42.180`, or `1:02:03.000` past an hour.
pub fn clock(time: Nanos) -> String {
    format!("{}.{:03}", whole_clock(time), time % SECOND / MILLISECOND)
}

/// `00:42`, or `1:02:03` past an hour.
pub fn whole_clock(time: Nanos) -> String {
    match time / SECOND {
        seconds @ ..3600 => format!("{:02}:{:02}", seconds / 60, seconds % 60),
        seconds => format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60),
    }
}

/// `00:42`, or `00:42.18` where the fraction matters.
pub fn short_clock(time: Nanos) -> String {
    let full = clock(time);
    let (whole, fraction) = full.split_at(full.len() - ".000".len());
    format!("{whole}{}", fraction.trim_end_matches(['0', '.']))
}

/// `12:04:49 UTC`.
pub fn time_of_day(unix_seconds: f64) -> String {
    let seconds = unix_seconds as u64;
    format!("{:02}:{:02}:{:02} UTC", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60)
}

/// At most five columns: `940`, `12.8k`, `3.1M`.
pub fn compact(value: f64) -> String {
    let (size, suffix) = match value.abs() {
        size if !size.is_finite() => return DASH.into(),
        ..0.005 => return "0".into(),
        ..1.0 => return text::number((value * 100.0).round() / 100.0),
        ..999.5 => (1.0, ""),
        ..999.5e3 => (1e3, "k"),
        ..999.5e6 => (1e6, "M"),
        ..999.5e9 => (1e9, "G"),
        _ => (1e12, "T"),
    };
    format!("{}{suffix}", text::number(value / size))
}

/// Exact while it fits six columns.
pub fn tally(count: impl Into<u64>) -> String {
    match count.into() {
        count @ ..100_000 => text::count(count),
        count => compact(count as f64),
    }
}

/// `31.4 GB`.
pub fn bytes(count: u64) -> String {
    let mut figure = compact(count as f64);
    let suffix = figure.split_off(figure.trim_end_matches(char::is_alphabetic).len());
    format!("{figure} {suffix}B")
}

/// `part` of `whole`, which does not exist if `whole` is nothing.
pub fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// As much of the end as fits, since addresses differ at their ends.
pub fn tail(content: &str, width: u16) -> String {
    let room = usize::from(width);
    if text::width(content) <= room {
        return content.into();
    }
    let mut tails = content.char_indices().map(|(start, _)| &content[start..]);
    format!("…{}", tails.find(|tail| text::width(tail) < room).unwrap_or_default())
}

pub fn or_dash<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| DASH.into(), show)
}

/// Breaks text into lines of at most `width`, between words where it can.
pub fn wrap(content: &str, width: u16) -> Vec<String> {
    let width = usize::from(width.max(2));
    let mut lines = Vec::new();
    for paragraph in content.trim_end().lines() {
        let mut line = String::new();
        for word in text::sanitize(paragraph).split_inclusive(' ') {
            if !line.is_empty() && text::width(&line) + text::width(word.trim_end()) > width {
                lines.push(std::mem::take(&mut line));
            }
            if text::width(word.trim_end()) <= width {
                line.push_str(word);
                continue;
            }
            for glyph in word.chars() {
                if text::width(&line) + 2 > width {
                    lines.push(std::mem::take(&mut line));
                }
                line.push(glyph);
            }
        }
        lines.push(line);
    }
    lines.iter_mut().for_each(|line| line.truncate(line.trim_end().len()));
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_stay_narrow() {
        assert_eq!(clock(42_180 * MILLISECOND), "00:42.180");
        assert_eq!(clock(3723 * SECOND), "1:02:03.000");
        let values = [0.0, 0.256, 940.0, 999.7, 12_840.0, 3.1e6, f64::NAN];
        assert_eq!(values.map(compact), ["0", "0.26", "940", "1k", "12.8k", "3.1M", "-"]);
        assert_eq!([0, 31_400_000_000].map(bytes), ["0 B", "31.4 GB"]);
    }

    #[test]
    fn wrapping_loses_nothing_and_counts_columns() {
        assert_eq!(wrap("one two three\nfour", 7), ["one two", "three", "four"]);
        assert_eq!(wrap("a 模型模型模型", 5), ["a", "模型", "模型", "模型"]);
    }
}
