//! Text that people read as a date or an amount, and that its bytes would put in the wrong order.

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
/// The other words of a date, but for the name of its zone.
const SMALL_WORDS: [&str; 9] = ["am", "pm", "t", "st", "nd", "rd", "th", "of", "at"];

/// What stands before or after an amount.
pub const AMOUNT_SIGNS: &str = "$€£¥￥₹%";
/// What parts thousands, beside a comma or a point.
pub const GROUP_SPACES: &str = "' ’\u{a0}\u{202f}";

/// `Wednesday, September 30th, 2026 at 10:00:00 AM +00:00` fits.
const MAX_LEN: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lookalike {
    Date,
    Amount,
}

impl Lookalike {
    /// Takes trimmed text that spells no number and no time.
    pub fn of(text: &[u8]) -> Option<Self> {
        if text.len() > MAX_LEN {
            return None;
        }
        let text = str::from_utf8(text).ok().filter(|text| text.contains(is_digit))?;
        let is_date = is_date_in_digits(text) || is_date_with_names(text);
        if is_date || is_month_and_year(text) || is_twelve_hour_time(text) {
            return Some(Lookalike::Date);
        }
        is_amount(text).then_some(Lookalike::Amount)
    }
}

fn is_digit(c: char) -> bool {
    c.is_ascii_digit() || ('０'..='９').contains(&c)
}

/// Whether `text` starts with a date of three numbers, in a spelling that bytes misorder.
fn is_date_in_digits(text: &str) -> bool {
    let mut parts = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let (Some(first), Some(second), Some(third)) = (parts.next(), parts.next(), parts.next())
    else {
        return false;
    };
    let (third, hour) = match third.split_once('T') {
        Some((day, hour)) => (day, Some(hour)),
        None => (third, parts.next()),
    };
    let digit_count =
        |part: &str| if part.bytes().all(|byte| byte.is_ascii_digit()) { part.len() } else { 0 };
    let mark = text.split_once(first).and_then(|(_, rest)| rest.chars().next()).unwrap_or(' ');
    match [first, second, third].map(digit_count) {
        [4, month @ (1 | 2), day @ (1 | 2)] if "-/.年".contains(mark) => {
            let has_day_half = text.ends_with(['M', 'm']);
            let has_short_hour = hour.is_some_and(|hour| hour.len() == 1);
            month == 1 || day == 1 || has_day_half || has_short_hour
        }
        [1 | 2, 1 | 2, 4] => "-/.".contains(mark),
        [2, 2, 2] if mark == '.' => hour.is_none(),
        // With dots, that may be a version.
        [1 | 2, 1 | 2, 2] => "-/".contains(mark),
        _ => false,
    }
}

/// Whether `text` is such as `03/2026`.
fn is_month_and_year(text: &str) -> bool {
    let Some((month, year)) = text.split_once('/') else { return false };
    matches!(month.parse::<u8>(), Ok(1..=12)) && matches!(year.parse::<u16>(), Ok(1900..=2099))
}

/// Whether `text` is such as `1:30 PM`.
fn is_twelve_hour_time(text: &str) -> bool {
    let clock = text.trim_end_matches(char::is_alphabetic);
    let day_half = &text[clock.len()..];
    (day_half.eq_ignore_ascii_case("am") || day_half.eq_ignore_ascii_case("pm"))
        && clock.contains(':')
        && clock.trim_end().chars().all(|c| c == ':' || c.is_ascii_digit())
}

/// Whether `text` names a month or a weekday, and has no word that a date would not.
fn is_date_with_names(text: &str) -> bool {
    let words = || text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    let is_name = |word: &str| {
        let mut starts = MONTHS.iter().chain(&WEEKDAYS).filter_map(|name| name.get(..word.len()));
        word.len() >= 3 && starts.any(|start| start.eq_ignore_ascii_case(word))
    };
    let is_small = |word: &str| SMALL_WORDS.iter().any(|small| small.eq_ignore_ascii_case(word));
    let is_zone = |word: &str| {
        text.contains(':') && word.len() <= 5 && word.bytes().all(|byte| byte.is_ascii_uppercase())
    };
    // A code such as `SAT1` or `DEC205` is no date, but SAS's `01MAR2026` is.
    let is_code = text.starts_with(char::is_alphabetic) && text.chars().all(char::is_alphanumeric);
    !is_code
        && words().all(|word| is_name(word) || is_small(word) || is_zone(word))
        && words().any(is_name)
}

/// Whether `text` is digits with grouping, a decimal comma, a currency or a percent sign.
fn is_amount(text: &str) -> bool {
    let is_around = |c: char| c.is_whitespace() || AMOUNT_SIGNS.contains(c) || "()+-−'".contains(c);
    let inner = text.trim_matches(is_around);
    let groups = || inner.split(|c: char| ",.．，".contains(c) || GROUP_SPACES.contains(c));
    // Most text ends here, before the costly split.
    if !inner.starts_with(is_digit) || inner.bytes().any(|byte| byte.is_ascii_alphabetic()) {
        return false;
    }
    let is_whole = |group: &str| !group.is_empty() && group.chars().all(is_digit);
    // Only the first and the last may be other than thousands, which tells `1.10.2` from a number.
    let mut middle = groups().skip(1).take(groups().count().saturating_sub(2));
    let is_grouped =
        middle.all(|group| group.len() == 3 || group.len() == 2 && inner.contains(','));
    let is_address = inner.matches('.').count() == 3 && !inner.contains(',');
    groups().all(is_whole) && is_grouped && !is_address
}

#[cfg(test)]
mod tests {
    use super::Lookalike;

    #[test]
    fn only_spellings_that_bytes_misorder_look_like_values() {
        let all = |cells: &str, expected| {
            for cell in cells.split('|') {
                assert_eq!(Lookalike::of(cell.as_bytes()), expected, "{cell}");
            }
        };
        all("1,234|1.234,5|1 234,50|$12.50|12%|(12)|−3|1'234|１２", Some(Lookalike::Amount));
        all(
            "01/02/2024|1.2.2024|1/2/24 8:30|2024-01-05 08:30 PM|Jan 5, 2024|05-Jan-24|Sept 2024|\
             01MAR2026|Thu Dec 03 10:00:00 +0000 2026|Wed, 02 Dec 2026 10:00:00 GMT|\
             Monday, March 2nd, 2026|Tue 01/02/2024|01/Mar/2026:10:00:00 +0000|\
             03/2026|1:30 PM|10:00:05am",
            Some(Lookalike::Date),
        );
        all(
            "2024-01-05 08:30:00 PST|1.10.2|192.168.100.1|1 kg|A-12|25-989-741-2988|08:30|\
             1-URGENT|pear|May|12 May Street|Marine 5 2024|SEPT2|13/2026|1/2|5pm",
            None,
        );
    }
}
