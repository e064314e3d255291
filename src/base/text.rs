//! Text for people: names from files made safe for a terminal, and numbers with their units.

use std::borrow::Cow;

use rust_decimal::Decimal;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::time::{Nanos, to_ms};

/// Stands for a figure that does not exist, such as the mean of nothing.
pub const DASH: &str = "-";

/// Characters that a terminal obeys, or that reorder the text around them.
pub fn is_command(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line that only prints: tabs and line ends become spaces, other commands `?`.
pub fn sanitize(text: &str) -> Cow<'_, str> {
    if !text.contains(is_command) {
        return text.into();
    }
    let harmless = |c| match c {
        '\t' | '\n' | '\r' => ' ',
        c if is_command(c) => '?',
        c => c,
    };
    text.chars().map(harmless).collect()
}

/// Like [`sanitize`], but keeps the lines.
pub fn sanitize_lines(text: &str) -> String {
    text.lines().map(sanitize).collect::<Vec<_>>().join("\n")
}

/// The columns that `text` takes on a terminal.
pub fn width(text: &str) -> usize {
    text.width()
}

/// `text` within `columns`, ending in `…` if it was cut.
pub fn truncate(text: &str, columns: usize) -> Cow<'_, str> {
    if width(text) <= columns {
        return text.into();
    }
    let Some(mut room) = columns.checked_sub(1) else { return "".into() };
    let fits = |glyph: &&str| room.checked_sub(width(glyph)).map(|left| room = left).is_some();
    text.graphemes(true).take_while(fits).chain(["…"]).collect()
}

/// `text` at the left of exactly `columns`.
pub fn align_left(text: &str, columns: usize) -> String {
    let text = truncate(text, columns);
    format!("{text}{}", " ".repeat(columns.saturating_sub(width(&text))))
}

/// `text` at the right of exactly `columns`.
pub fn align_right(text: &str, columns: usize) -> String {
    let text = truncate(text, columns);
    format!("{}{text}", " ".repeat(columns.saturating_sub(width(&text))))
}

/// `1,284`.
pub fn count(number: impl Into<u64>) -> String {
    let digits = number.into().to_string();
    let mut text = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// Reads `178880`, `178_880`, `178,880`, and vLLM's suffixes: `k`, `m`, `g` and `t` are powers of
/// 1,000, and their capitals of 1,024.
pub fn parse_count(text: &str) -> Option<u64> {
    let text = text.trim().replace('_', "");
    let last = text.chars().last()?;
    let Some(power) = "kmgt".find(last.to_ascii_lowercase()) else {
        let number = text.replace(',', "").parse().ok()?;
        return (!text.contains(',') || count(number) == text).then_some(number);
    };
    let unit = if last.is_uppercase() { 1024_u64 } else { 1000 }.pow(power as u32 + 1);
    let size: Decimal = text[..text.len() - 1].parse().ok()?;
    size.checked_mul(unit.into()).filter(Decimal::is_integer)?.try_into().ok()
}

/// `1 block`, `2,304 blocks`.
pub fn plural(number: impl Into<u64>, noun: &str) -> String {
    match number.into() {
        1 => format!("1 {noun}"),
        number => format!("{} {noun}s", count(number)),
    }
}

/// About three significant digits: `0.25`, `3.9`, `47.2`, `12,840`.
pub fn number(value: f64) -> String {
    let decimals = match value.abs() {
        size if !size.is_finite() => return DASH.into(),
        _ if value < 0.0 => return format!("-{}", number(-value)),
        size if size >= 99.95 => return count(size.round() as u64),
        size if size >= 9.995 => 1,
        size if size >= 1.0 || size == 0.0 => 2,
        size => (2.0 - size.log10().floor()).min(9.0) as usize,
    };
    format!("{:.decimals$}", value.abs()).trim_end_matches('0').trim_end_matches('.').into()
}

/// A share of 1 as `47%`; the ends keep a decimal, so that nearly all does not read as all.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        value if !value.is_finite() => DASH.into(),
        value if value > 0.0 && value < 0.05 => "<0.1%".into(),
        value if value > 0.0 && value < 0.95 => format!("{value:.1}%"),
        value if (99.5..100.0).contains(&value) => format!("{:.1}%", value.min(99.9)),
        value => format!("{value:.0}%"),
    }
}

/// Milliseconds in the unit that suits them: `0.25 ms`, `12 ms`, `3.9 s`, `58.9 min`, `7 days`.
pub fn millis(ms: f64) -> String {
    let (size, unit) = match ms.abs() {
        size if !size.is_finite() => return DASH.into(),
        ..999.5 => (1.0, "ms"),
        ..120e3 => (1e3, "s"),
        ..7_200e3 => (60e3, "min"),
        ..172_800e3 => (3_600e3, "h"),
        _ => (86_400e3, "days"),
    };
    format!("{} {unit}", number(ms / size))
}

/// [`millis`] for simulated time.
pub fn duration(time: Nanos) -> String {
    millis(to_ms(time))
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.chars().take(64).collect::<String>().to_lowercase().replace('-', "_");
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase().replace('-', "_");
        let spelling = strsim::normalized_damerau_levenshtein(&word, &candidate);
        let nested = word.len().min(candidate.len()) >= 3
            && (candidate.contains(&word) || word.contains(&candidate));
        if nested { 0.6 + 0.4 * spelling } else { spelling }
    };
    let scored = candidates.into_iter().map(|candidate| (likeness(candidate), candidate));
    let best = scored.reduce(|best, next| if next.0 > best.0 { next } else { best });
    best.filter(|(score, _)| *score >= 0.6).map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_do_not_survive() {
        assert_eq!(sanitize("\x1b[2Ja\tb\u{9b}\u{202e} 模型"), "?[2Ja b?? 模型");
        assert_eq!(sanitize_lines("a\x07\r\nb"), "a?\nb");
    }

    #[test]
    fn alignment_counts_columns() {
        assert_eq!(truncate("模型模型", 6), "模型…");
        assert_eq!(truncate("abc", 0), "");
        assert_eq!(align_left("模型模型", 6), "模型… ");
        assert_eq!(align_right("🚀", 4), "  🚀");
    }

    #[test]
    fn numbers_keep_three_digits() {
        let cases = [(0.0, "0"), (0.01234, "0.0123"), (3.9, "3.9"), (10.0, "10"), (99.97, "100")];
        for (value, text) in cases {
            assert_eq!(number(value), text);
        }
        assert_eq!(number(-1_234_567.8), "-1,234,568");
        assert_eq!(number(f64::NAN), DASH);
        assert_eq!([0.0, 0.002, 0.471, 0.9999].map(percent), ["0%", "0.2%", "47%", "99.9%"]);
    }

    #[test]
    fn counts_may_have_commas_or_a_suffix() {
        let read = ["178,880", "1_000", "128K", "128k", "25.6k", "1M"].map(parse_count);
        assert_eq!(read, [178_880, 1000, 131_072, 128_000, 25_600, 1 << 20].map(Some));
        assert_eq!(
            ["1,5", "12,34,567", "0.1K", "-1k", "K", "", "1e99T"].map(parse_count),
            [None; 7]
        );
    }

    #[test]
    fn durations_pick_their_unit() {
        let texts = [12.0, 999.7, 3_900.0, 3_534e3, 604_800e3].map(millis);
        assert_eq!(texts, ["12 ms", "1 s", "3.9 s", "58.9 min", "7 days"]);
    }

    #[test]
    fn only_a_close_spelling_is_offered() {
        let keys = ["max_num_seqs", "max_model_len", "workers"];
        assert_eq!(nearest("max-num-seq", keys), Some("max_num_seqs"));
        assert_eq!(nearest("num_workers", keys), Some("workers"));
        assert_eq!(nearest("colour", keys), None);
    }
}
