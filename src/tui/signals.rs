//! The signals that the dashboard must answer to leave the terminal usable.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{self, SignalKind};

pub enum Signal {
    End,
    /// The process was stopped from outside, and the shell may have had the terminal since.
    Continued,
}

#[cfg(unix)]
pub struct Signals {
    endings: [unix::Signal; 4],
    continued: unix::Signal,
}

#[cfg(unix)]
impl Signals {
    pub fn listen() -> io::Result<Self> {
        let endings = [
            unix::signal(SignalKind::terminate())?,
            unix::signal(SignalKind::interrupt())?,
            unix::signal(SignalKind::hangup())?,
            unix::signal(SignalKind::quit())?,
        ];
        let continued = unix::signal(SignalKind::from_raw(rustix::process::Signal::CONT.as_raw()))?;
        Ok(Self { endings, continued })
    }

    pub async fn next(&mut self) -> Signal {
        let [terminate, interrupt, hangup, quit] = &mut self.endings;
        tokio::select! {
            _ = terminate.recv() => Signal::End,
            _ = interrupt.recv() => Signal::End,
            _ = hangup.recv() => Signal::End,
            _ = quit.recv() => Signal::End,
            _ = self.continued.recv() => Signal::Continued,
        }
    }
}

#[cfg(not(unix))]
pub struct Signals;

#[cfg(not(unix))]
impl Signals {
    pub fn listen() -> io::Result<Self> {
        Ok(Self)
    }

    pub async fn next(&mut self) -> Signal {
        drop(tokio::signal::ctrl_c().await);
        Signal::End
    }
}
