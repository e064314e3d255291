//! A plain stand-in for each glyph that the views draw.

/// Glyphs that must be told apart on one screen get different stand-ins.
pub fn stand_in(glyph: char) -> char {
    match glyph {
        '─' | '╌' | '–' => '-',
        '━' | '▄' | '▅' => '=',
        '│' => '|',
        '╭' | '╮' | '╰' | '╯' | '├' | '┤' => '+',
        '■' | '┃' | '█' | '▇' | '▆' => '#',
        '□' | '○' => 'o',
        '◌' => 'O',
        '∘' => ',',
        '↻' => 'r',
        '░' => '%',
        '▪' => '+',
        '◇' => '&',
        '▣' => '%',
        '◆' | '●' => '@',
        '·' => '.',
        '▁' => '_',
        '▂' | '▃' => ':',
        '▸' | '▶' | '→' | '›' => '>',
        '←' | '≤' => '<',
        '▴' | '↑' => '^',
        '▾' | '↓' => 'v',
        '✓' | '•' => '*',
        '✗' | '×' => 'x',
        '≈' | '±' | '…' => '~',
        '\u{2800}'..='\u{28ff}' => braille(glyph as u8),
        _ => '?',
    }
}

/// Keeps what it can of where in the cell the dots are.
fn braille(dots: u8) -> char {
    const ROWS: [u8; 4] = [0x09, 0x12, 0x24, 0xc0];
    match ROWS.map(|row| dots & row != 0) {
        [false, false, false, false] => ' ',
        [false, false, false, true] => '_',
        [false, true, false, true] if dots.count_ones() == 4 => '=',
        [false, false, ..] => '.',
        [_, _, false, false] => '\'',
        [true, ..] if dots.count_ones() > 6 => '#',
        _ => ':',
    }
}
