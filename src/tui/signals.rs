//! The signals that end the dashboard or the server.

use std::io;

pub enum Signal {
    End,
    /// The process was stopped from outside, and the shell may have had the terminal since.
    Continued,
}

/// Those that come from the moment that this is made.
#[cfg(unix)]
pub struct Signals(Vec<(i32, tokio::signal::unix::Signal)>);

#[cfg(unix)]
impl Signals {
    /// `has_screen`: also hear all that calls for restoring the terminal.
    pub fn listen(has_screen: bool) -> io::Result<Self> {
        use std::io::IsTerminal;

        use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
        let mut numbers = vec![SIGTERM, SIGINT];
        // Under nohup there is no terminal, and listening for a hang-up would undo it.
        numbers.extend((has_screen || io::stderr().is_terminal()).then_some(SIGHUP));
        numbers.extend([SIGQUIT, SIGCONT].into_iter().filter(|_| has_screen));
        let listen = |number: i32| Ok((number, tokio::signal::unix::signal(number.into())?));
        numbers.into_iter().map(listen).collect::<io::Result<_>>().map(Self)
    }

    pub async fn next(&mut self) -> Signal {
        let all = self.0.iter_mut().map(|(_, signal)| Box::pin(signal.recv()));
        let first = futures_util::future::select_all(all).await.1;
        if self.0[first].0 == signal_hook::consts::SIGCONT {
            Signal::Continued
        } else {
            Signal::End
        }
    }
}

#[cfg(windows)]
pub struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    pub fn listen(_has_screen: bool) -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    pub async fn next(&mut self) -> Signal {
        self.0.recv().await;
        Signal::End
    }
}
