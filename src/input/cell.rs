//! Numbers and dates as spreadsheets and people write them. What could mean two things is refused.

use std::cell::Cell;

use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime;
use jiff::fmt::temporal::Pieces;

use crate::error::{Result, bail, ensure};

/// What a table has shown so far of how it writes numbers and dates.
pub(crate) struct Notation {
    /// The mark that the delimiter suggests: a comma beside semicolons, a point beside commas.
    usual_mark: Option<char>,
    seen_mark: Cell<Option<char>>,
    day_first: Cell<Option<bool>>,
}

/// Whether `text` is digits in groups of three, separated by `mark`.
fn is_grouped(text: &str, mark: char) -> bool {
    let mut groups = text.trim_start_matches(['-', '+']).split(mark);
    let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0') && digits(first))
        && groups.all(|group| group.len() == 3 && digits(group))
}

impl Notation {
    pub(crate) fn for_delimiter(delimiter: u8) -> Self {
        let usual_mark = match delimiter {
            b';' => Some(','),
            b',' => Some('.'),
            _ => None,
        };
        Self { usual_mark, seen_mark: Cell::new(None), day_first: Cell::new(None) }
    }

    /// A real number, or `None` if the text is not a number at all.
    pub(crate) fn real(&self, text: &str) -> Result<Option<f64>> {
        self.number(text, false)
    }

    /// A number that should be whole, where `1,234` and `1.234` can only be thousands.
    pub(crate) fn count(&self, text: &str) -> Result<Option<f64>> {
        match text.parse::<u32>() {
            Ok(count) => Ok(Some(count.into())),
            Err(_) => self.number(text, true),
        }
    }

    fn number(&self, written: &str, whole: bool) -> Result<Option<f64>> {
        let finite = |text: &str| text.parse().ok().filter(|value: &f64| value.is_finite());
        if !whole
            && self.seen_mark.get() == Some('.')
            && let Some(value) = finite(written)
        {
            return Ok(Some(value));
        }
        let text = written.replace([' ', '\u{a0}', '\u{202f}', '\'', '’', '_'], "").replace('−', "-");
        let Some(position) = text.rfind(['.', ',']) else { return Ok(finite(&text)) };
        let last = char::from(text.as_bytes()[position]);
        let other = if last == '.' { ',' } else { '.' };
        let as_thousands = || finite(&text.replace(last, ""));
        if is_grouped(&text, last) {
            let repeated = text.matches(last).count() > 1;
            let seen = self.seen_mark.get();
            let known = seen.or(self.usual_mark);
            if repeated || seen == Some(other) || (whole && (!text.ends_with("000") || known == Some(other))) {
                return Ok(as_thousands());
            }
            ensure!(
                known == Some(last) || (last == '.' && !whole),
                "`{written}` could have a decimal mark or a thousands separator; save the numbers without separators"
            );
        } else if text.contains(other) && !is_grouped(&text[..position], other) {
            return Ok(None);
        }
        let value = finite(&text.replace(other, "").replace(',', "."));
        if value.is_some() && !is_grouped(&text, last) && self.seen_mark.replace(Some(last)) == Some(other) {
            bail!("`{written}` has `{last}` as its decimal mark, and an earlier number has `{other}`; use one of them");
        }
        Ok(value)
    }

    /// A date and time as nanoseconds since 1970, or `None` if the text is not one.
    pub(crate) fn instant(&self, text: &str) -> Result<Option<i128>> {
        let since_epoch = |at: DateTime| at.duration_since(Date::constant(1970, 1, 1).into()).as_nanos();
        if let Ok(pieces) = Pieces::parse(text) {
            let offset = pieces.to_numeric_offset().map_or(0, |offset| offset.seconds());
            let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
            return Ok(Some(since_epoch(local) - i128::from(offset) * 1_000_000_000));
        }
        let text = text.trim_end_matches(" UTC").replace(", ", " ").replace(',', ".");
        let read = |date: &str| {
            let times = ["%H:%M:%S%.f", "%I:%M:%S%.f %p", "%H:%M", "%I:%M %p"];
            let parsed = times.iter().find_map(|time| strtime::parse(format!("{date} {time}"), &text).ok())?;
            parsed.to_datetime().ok().filter(|at| at.year() > 99).map(since_epoch)
        };
        let any = |dates: &[&str]| dates.iter().find_map(|date| read(date));
        let plain = ["%d.%m.%Y", "%Y/%m/%d", "%Y-%m-%d", "%d %b %Y", "%d-%b-%Y", "%b %d %Y", "%d %B %Y", "%B %d %Y"];
        if let Some(instant) = any(&plain) {
            return Ok(Some(instant));
        }
        let day_first = any(&["%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y"]);
        let month_first = any(&["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"]);
        if day_first.is_some() != month_first.is_some() {
            self.day_first.set(Some(day_first.is_some()));
        }
        match self.day_first.get() {
            Some(true) => Ok(day_first),
            Some(false) => Ok(month_first),
            None if day_first == month_first => Ok(day_first),
            None => bail!("`{text}` could have the day or the month first; write dates as 2024-05-10 13:30:00"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_follow_the_file() {
        let (commas, semicolons) = (Notation::for_delimiter(b','), Notation::for_delimiter(b';'));
        assert_eq!(semicolons.real("1,234"), Ok(Some(1.234)));
        assert_eq!(semicolons.real("1.234,5"), Ok(Some(1234.5)));
        assert_eq!(semicolons.count("2.000"), Ok(Some(2000.0)));
        assert!(commas.real("1,234").is_err());
        assert_eq!(commas.count("1,234"), Ok(Some(1234.0)));
        assert_eq!(commas.real("1,234.5"), Ok(Some(1234.5)));
        assert_eq!(commas.real("nan"), Ok(None));
    }

    #[test]
    fn dates_agree_or_are_refused() {
        let notation = Notation::for_delimiter(b',');
        assert!(notation.instant("01/02/2024 00:00:00").is_err());
        let day = Ok(Some(19 * 86_400_000_000_000 + 500_000_000));
        for text in ["1970-01-20 00:00:00.5", "1970-01-20T01:00:00.500+01:00", "20.01.1970 00:00:00,5"] {
            assert_eq!(notation.instant(text), day, "{text}");
        }
        assert_eq!(notation.instant("1/20/1970 12:00:00.5 AM"), day);
    }
}
