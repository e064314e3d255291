//! Numbers and truth values as people write them, in YAML 1.1 or 1.2.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Whole(i128),
    /// May be infinite or NaN.
    Real(f64),
}

impl Number {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        match unsigned {
            ".nan" | ".NaN" | ".NAN" => return Some(Self::Real(f64::NAN)),
            ".inf" | ".Inf" | ".INF" => return Some(Self::Real(f64::INFINITY)),
            _ if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') => return None,
            _ => {}
        }
        let digits = text.replace('_', "");
        let whole = match digits.strip_prefix("0x") {
            Some(hex) => i128::from_str_radix(hex, 16),
            None => digits.parse(),
        };
        whole.map(Self::Whole).or_else(|_| digits.parse().map(Self::Real)).ok()
    }

    pub fn real(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Real(real) => real,
        }
    }

    /// `512.0` and `1e6` are whole. Past the range of the result, it saturates.
    pub fn whole(self) -> Option<i128> {
        match self {
            Self::Whole(whole) => Some(whole),
            Self::Real(real) => (real.fract() == 0.0).then_some(real as i128),
        }
    }
}

pub fn truth(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}
