//! Dates with times, as logs and spreadsheets write them. One with no offset is taken as UTC.
//!
//! Only the time between requests matters. So a date is read in every order of day, month and year
//! that the file has allowed so far, and is in doubt only if those disagree on that time.

use std::borrow::Cow;

use jiff::civil::date;
use jiff::fmt::strtime::BrokenDownTime;

use crate::base::time::SECOND;
use crate::scenario::DateOrder::{self, *};
use crate::trace::error::quote;

const ORDERS: [(DateOrder, &str, &[&str]); 3] = [
    (DayFirst, "day_first", &["%d %m %Y", "%d %m %y", "%d %b %y"]),
    (MonthFirst, "month_first", &["%m %d %Y", "%m %d %y"]),
    (YearFirst, "year_first", &["%y %m %d", "%y %b %d"]),
];
const IN_ANY_ORDER: [&str; 6] =
    ["%Y %m %d", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%b %d %y", "%a %d %b %Y"];
/// A reading that puts two dates further apart has taken a day for the year.
const LIKELY_DAYS: i64 = 300;

#[derive(Debug, Default)]
pub struct Dates {
    given: Option<DateOrder>,
    /// The first date, in days since 1970: as it was taken, and in each order still possible.
    first: Option<(i64, [Option<i64>; 3])>,
    /// The date read last, and its days. Most rows repeat it.
    last: Option<(String, i64)>,
    assumed: Option<String>,
    has_offsets: bool,
    has_local_times: bool,
}

impl Dates {
    pub fn new(given: Option<DateOrder>) -> Self {
        Self { given, ..Self::default() }
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let mixed = "only some times have a UTC offset; the others were read as UTC";
        let mixed = (self.has_offsets && self.has_local_times).then(|| mixed.to_owned());
        self.assumed.clone().into_iter().chain(mixed)
    }

    /// Nanoseconds since 1970.
    pub fn read(&mut self, text: &str) -> Result<u64, String> {
        let example = "write a number, or a date like 2024-03-05 10:00:00.5";
        let unreadable = || format!("{} is not a time; {example}", quote(text));
        let (date, time) = split(text);
        let (nanos, offset) = time_of_day(time).ok_or_else(unreadable)?;
        let days = match &self.last {
            Some((last, days)) if last == date => *days,
            _ => self.read_new_date(date)?.ok_or_else(unreadable)?,
        };
        self.has_offsets |= offset.is_some();
        self.has_local_times |= offset.is_none();
        let seconds = days * 86_400 - i64::from(offset.unwrap_or(0));
        let instant = i128::from(seconds) * i128::from(SECOND) + nanos;
        instant.try_into().map_err(|_| format!("{} is before 1970 or too far ahead", quote(text)))
    }

    fn read_new_date(&mut self, date: &str) -> Result<Option<i64>, String> {
        let readings = readings(date, self.given);
        let Some(&days) = readings.iter().flatten().next() else { return Ok(None) };
        let (origin, first) = self.first.get_or_insert((days, readings));
        let since_first = |order: usize| Some((order, readings[order]? - first[order]?));
        let mut gaps: Vec<(usize, i64)> = (0..ORDERS.len()).filter_map(since_first).collect();
        let disagree = |gaps: &[(usize, i64)]| gaps.iter().any(|gap| gap.1 != gaps[0].1);
        if disagree(&gaps) {
            // Where dates are written with points, the month does not come first.
            gaps.retain(|&(order, _)| ORDERS[order].0 != MonthFirst || !date.contains('.'));
            if disagree(&gaps) {
                gaps.retain(|(_, gap)| gap.abs() < LIKELY_DAYS);
            }
            let (date, key) = (quote(date), "workload.trace.date_order");
            let Some(&(order, _)) = gaps.first().filter(|_| !disagree(&gaps)) else {
                let orders = "day_first, month_first or year_first";
                return Err(format!("{date} is ambiguous; set {key} to {orders}"));
            };
            let order = ORDERS[order].1;
            self.assumed =
                Some(format!("dates like {date} were read as {order}; set {key} to be sure"));
        }
        let Some(&(_, gap)) = gaps.first() else { return Ok(None) };
        for (order, first) in first.iter_mut().enumerate() {
            first.take_if(|_| !gaps.contains(&(order, gap)));
        }
        self.last = Some((date.to_owned(), *origin + gap));
        Ok(Some(*origin + gap))
    }
}

/// The date, and the time of day, which starts with the hours before the first colon.
fn split(text: &str) -> (&str, &str) {
    let Some(colon) = text.find(':') else { return (text, "0:00") };
    let hours = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len();
    (text[..hours].trim_end_matches(['T', 't', ' ', ',', '_']), &text[hours..])
}

/// Days since 1970 in each of [`ORDERS`], where that gives a date.
fn readings(text: &str, given: Option<DateOrder>) -> [Option<i64>; 3] {
    let words = text.split(['-', '/', '.', ' ', ',']).filter(|word| !word.is_empty());
    let short =
        |word| if str::starts_with(word, char::is_alphabetic) { word.get(..3) } else { Some(word) };
    let words = words.take(5).filter_map(short).collect::<Vec<_>>();
    let text = words.join(" ");
    let days = |patterns: &[&str]| {
        // jiff would split one number into two.
        let mut patterns =
            patterns.iter().filter(|pattern| pattern.split(' ').count() == words.len());
        let read = |pattern| BrokenDownTime::parse(pattern, &text).ok()?.to_date().ok();
        let day = patterns.find_map(|pattern| read(pattern).filter(|day| day.year() >= 1000))?;
        Some(day.duration_since(date(1970, 1, 1)).as_hours() / 24)
    };
    let plain = days(&IN_ANY_ORDER);
    let is_allowed = |order| given.is_none_or(|given| given == order);
    ORDERS
        .map(|(order, _, patterns)| plain.or_else(|| days(patterns).filter(|_| is_allowed(order))))
}

/// Nanoseconds since midnight, and the offset from UTC in seconds.
fn time_of_day(text: &str) -> Option<(i128, Option<i32>)> {
    let text: Cow<'_, str> =
        if text.contains(',') { text.replace(',', ".").into() } else { text.into() };
    let prefix = |pattern| BrokenDownTime::parse_prefix(pattern, &*text).ok();
    let (mut clock, used) = prefix("%H:%M:%S%.f").or_else(|| prefix("%H:%M"))?;
    let below_a_nanosecond = |c: char| c.is_ascii_digit() && clock.subsec_nanosecond().is_some();
    let mut zone = text[used..].trim_start_matches(below_a_nanosecond).trim();
    if !zone.is_empty()
        && let Ok((half, used)) = BrokenDownTime::parse_prefix("%p", zone)
    {
        clock.set_meridiem(half.meridiem());
        zone = zone[used..].trim();
    }
    let offset = if zone.is_empty() { None } else { Some(offset_seconds(zone)?) };
    let time = clock.to_time().ok()?;
    Some((time.duration_since(jiff::civil::Time::midnight()).as_nanos(), offset))
}

fn offset_seconds(zone: &str) -> Option<i32> {
    let hours = zone.trim_start_matches("UTC").trim_start_matches("GMT").trim_end_matches("UTC");
    if matches!(hours.trim(), "" | "Z" | "z") {
        return Some(0);
    }
    let (sign, size) = hours.trim().split_at_checked(1)?;
    let zero = if size.split(':').next()?.len() == 1 { "0" } else { "" };
    let read = |pattern| BrokenDownTime::parse(pattern, [sign, zero, size].concat()).ok();
    Some(read("%:::z").or_else(|| read("%z"))?.offset()?.seconds())
}
