//! The names of columns and fields.

use crate::trace::error::quote;

/// Parts of a name that show it to bear on lengths, times or prefixes.
const TELLING: &str = "tok len isl osl ctx context batch prompt message textinput time stamp arriv \
    delay wait think interrequest hash prefix cache block session conversation parent priority";

/// A name without its case, spaces and punctuation.
pub fn normalize(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Names those of the `unread` that might have changed the result.
pub fn unread_warning<'a>(unread: impl Iterator<Item = &'a str>) -> Option<String> {
    let tells = |name: &&str| TELLING.split(' ').any(|part| normalize(name).contains(part));
    let names: Vec<String> = unread.filter(tells).take(12).map(quote).collect();
    (!names.is_empty()).then(|| format!("left unread: {}", names.join(", ")))
}
