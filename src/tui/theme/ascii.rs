//! A plain stand-in for each glyph that the views draw.

/// Glyphs that must be told apart on one screen get different stand-ins.
pub fn stand_in(glyph: char) -> char {
    match glyph {
        '─' | '╌' | '–' => '-',
        '━' | '▒' => '=',
        '│' => '|',
        '╭' | '╮' | '╰' | '╯' | '├' | '┤' | '▓' => '+',
        '■' | '█' => '#',
        '□' | '○' => 'o',
        '◇' => '&',
        '▣' => '%',
        '◆' | '●' => '@',
        '·' | '…' => '.',
        '░' => ':',
        '▸' | '▶' | '→' | '›' => '>',
        '←' | '≤' => '<',
        '▴' | '↑' => '^',
        '▾' | '↓' => 'v',
        '✓' | '•' => '*',
        '✗' | '×' => 'x',
        '≈' | '±' => '~',
        '\u{2800}'..='\u{28ff}' => braille(glyph as u8),
        _ => '?',
    }
}

/// Keeps what it can of where in the cell the dots are.
fn braille(dots: u8) -> char {
    const UPPER: u8 = 0b0001_1011;
    match (dots & UPPER != 0, dots & !UPPER != 0) {
        (true, true) => ':',
        (true, false) => '\'',
        (false, true) => '.',
        (false, false) => ' ',
    }
}
