//! JSON that is safe to show on a terminal.

use std::fmt::Write;
use std::io;

use serde::Serialize;

use crate::base::text::is_command;

pub fn pretty(value: &impl Serialize) -> serde_json::Result<String> {
    serde_json::to_string_pretty(value).map(escape_commands)
}

/// One line of JSON Lines.
pub fn write_line(out: &mut impl io::Write, value: &impl Serialize) -> io::Result<()> {
    writeln!(out, "{}", compact(value)?)
}

pub fn compact(value: &impl Serialize) -> serde_json::Result<String> {
    serde_json::to_string(value).map(escape_commands)
}

/// JSON must escape the C0 controls, but terminals also obey the C1 and bidirectional ones.
fn escape_commands(json: String) -> String {
    let is_unescaped = |c| c != '\n' && is_command(c);
    if !json.contains(is_unescaped) {
        return json;
    }
    json.chars().fold(String::new(), |mut text, c| {
        if is_unescaped(c) {
            let _ = write!(text, "\\u{:04x}", u32::from(c));
        } else {
            text.push(c);
        }
        text
    })
}

pub fn without_nulls(mut value: serde_json::Value) -> serde_json::Value {
    crate::input::drop_nulls(&mut value);
    value
}

#[cfg(test)]
mod tests {
    #[test]
    fn commands_are_escaped_without_loss() {
        let name = "\x1b[2J\u{9b}2J\u{202e}模";
        let json = super::pretty(&name).unwrap();
        assert_eq!(json, r#""\u001b[2J\u009b2J\u202e模""#);
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), name);
    }
}
