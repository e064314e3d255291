//! `kvscope completions`.

use std::io::{self, Write};

use clap::CommandFactory;
use clap_complete::Shell;

const EXAMPLES: &str = "\
Examples:
  kvscope completions bash > ~/.local/share/bash-completion/completions/kvscope
  kvscope completions zsh > ~/.zfunc/_kvscope
  kvscope completions fish > ~/.config/fish/completions/kvscope.fish";

/// Print completions for a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Which shell
    shell: Shell,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    // The generator panics when its writer fails, so it is not given stdout.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::Cli::command(), "kvscope", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
