//! How the Schedule view divides the screen's width.

/// The cells for a row's name, and for its columns. What is left holds a note.
#[derive(Clone, Copy, Debug)]
pub struct ScheduleLayout {
    pub label: u16,
    pub plot: u16,
}

impl ScheduleLayout {
    const BORDERS: u16 = 4;
    const NOTE: u16 = 9;

    pub fn new(screen_width: u16) -> Self {
        let label = (screen_width / 12).clamp(9, 18);
        Self { label, plot: screen_width.saturating_sub(Self::BORDERS + label + Self::NOTE) }
    }
}
