//! Python's way of printing values, as logs have them: `{'a': 1}` and `Name(a=1)`.

use serde_json::{Map, Value};

const MOST_DEPTH: usize = 6;

/// The fields of `a=1, b='x'` or `'a': 1, 'b': 'x'`, up to the bracket that closes them; and
/// whether that came.
pub fn fields(text: &str) -> (Value, bool) {
    let (items, is_closed) = split(text);
    (object(&items, 0), is_closed)
}

fn object(items: &[&str], depth: usize) -> Value {
    let field = |item: &&str| {
        let (key, text) = item.split_once(['=', ':'])?;
        Some((key.trim().trim_matches(['\'', '"']).to_owned(), value(text.trim(), depth + 1)))
    };
    items.iter().filter_map(field).collect::<Map<_, _>>().into()
}

fn value(text: &str, depth: usize) -> Value {
    if text.starts_with(['\'', '"']) {
        return text.trim_matches(['\'', '"']).into();
    }
    match text.find(['{', '[', '(']).filter(|_| depth < MOST_DEPTH && !text.starts_with('<')) {
        Some(0) if !text.starts_with('{') => {
            split(&text[1..]).0.iter().map(|item| value(item.trim(), depth + 1)).collect()
        }
        Some(open) => object(&split(&text[open + 1..]).0, depth),
        None => match text {
            "None" => Value::Null,
            "True" | "False" => (text == "True").into(),
            _ => text.parse::<f64>().map_or(text.into(), Value::from),
        },
    }
}

/// At the commas outside quotes and brackets.
fn split(text: &str) -> (Vec<&str>, bool) {
    let (mut items, mut start, mut depth) = (Vec::new(), 0, 0);
    let (mut quote, mut is_escaped) = (None, false);
    for (at, next) in text.char_indices() {
        match next {
            _ if std::mem::take(&mut is_escaped) => {}
            '\\' => is_escaped = true,
            _ if quote.is_some() => quote = quote.filter(|&quote| quote != next),
            '\'' | '"' => quote = Some(next),
            '{' | '[' | '(' => depth += 1,
            '}' | ']' | ')' if depth > 0 => depth -= 1,
            '}' | ']' | ')' | ',' if depth == 0 => {
                items.push(&text[start..at]);
                start = at + 1;
                if next != ',' {
                    return (items, true);
                }
            }
            _ => {}
        }
    }
    items.push(&text[start..]);
    (items, false)
}
