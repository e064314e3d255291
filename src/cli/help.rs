//! `kvscope --help`, with the commands grouped by the job that they are for.

use std::fmt::Write;

use clap::Command;

const JOBS: [(&str, &[&str]); 6] = [
    ("Explore, and give a talk", &["list", "render"]),
    ("Model a server", &["import", "watch", "new", "check", "calibrate"]),
    ("Find the cause of a tail", &["run", "advise", "explain"]),
    ("Choose a layout, and share it with --html", &["plan", "sweep", "compare"]),
    ("Rehearse a gateway", &["serve"]),
    ("Set up an editor or a shell", &["schema", "completions"]),
];

const USAGE: &str = "kvscope [OPTIONS] [SCENARIO]\n       kvscope <COMMAND>";

/// clap has one heading for all commands, so its list is hidden and ours goes in the template.
pub fn grouped_by_job(cli: Command) -> Command {
    let (heading, literal) = (cli.get_styles().get_header(), cli.get_styles().get_literal());
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n\n");
    for (job, names) in JOBS {
        let _ = writeln!(template, "{heading}{job}:{heading:#}");
        for command in names.iter().filter_map(|name| cli.find_subcommand(name)) {
            let (name, about) = (command.get_name(), command.get_about().unwrap_or_default());
            let _ = writeln!(template, "  {literal}{name:<12}{literal:#} {about}");
        }
        template.push('\n');
    }
    template.push_str("{all-args}{after-help}");
    cli.mut_subcommands(|command| command.hide(true)).override_usage(USAGE).help_template(template)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use crate::cli::Cli;

    #[test]
    fn every_command_is_listed_once_on_one_line_of_a_small_terminal() {
        let help = super::grouped_by_job(Cli::command()).term_width(80).render_help().to_string();
        for command in Cli::command().get_subcommands() {
            let (name, about) = (command.get_name(), command.get_about().unwrap());
            let line = format!("  {name:<12} {about}");
            assert_eq!(help.lines().filter(|it| *it == line).count(), 1, "{line}\n{help}");
            assert!(line.len() <= 80, "too long: {line}");
        }
    }
}
