//! The files that the dashboard opens and writes.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::action::{Document, Effect};
use super::state::{Menu, MenuKind, Overlay, State};
use super::theme::Theme;
use super::{Recipe, render, source};
use crate::export::atomic::{self, Existing};
use crate::export::json;
use crate::input::{self, InputError, Settings};
use crate::live::{Loadable, Side, Snapshot};
use crate::report::Report;

/// The endings of the files that the picker offers.
const OPENABLE: [&str; 6] = ["yaml", "yml", "jsonl", "csv", "gz", "zst"];

pub struct Files {
    /// All that any run so far has read.
    inputs: Vec<PathBuf>,
    /// Of a picture.
    theme: Theme,
}

impl Files {
    pub fn new(inputs: Vec<PathBuf>, theme: Theme) -> Self {
        Self { inputs, theme: render::theme(theme.background, theme.ascii) }
    }

    /// Adds the working directory's files to the open scenario picker.
    pub fn offer(state: &mut State) {
        let Some(Overlay::Menu(Menu { kind: MenuKind::Scenarios(files), .. })) = &mut state.overlay
        else {
            return;
        };
        let entries = std::fs::read_dir(".").into_iter().flatten().flatten();
        files.extend(entries.filter_map(|entry| entry.file_name().into_string().ok()));
        files.retain(|name| name.rsplit_once('.').is_some_and(|(_, end)| OPENABLE.contains(&end)));
        files.sort();
    }

    pub fn source(&mut self, path: &Path) -> Result<Loadable, InputError> {
        // Reading a pipe or a device here would hang the screen.
        if path == "-" || path.exists() && !path.is_file() {
            return Err(InputError::new(format!("{} is not a file", path.display())));
        }
        let settings = Settings::open(path, &[])?;
        self.inputs.extend(settings.input_files());
        Ok(source(Recipe::new(settings, Vec::new())?, None))
    }

    /// Writes the focused side's document, and tells the user how that went.
    pub fn write(
        &self,
        state: &mut State,
        snapshot: &Snapshot,
        reports: impl FnOnce() -> Vec<(String, Report)>,
        (document, path, existing): (Document, PathBuf, Existing),
    ) {
        let written = self.check_output(&path, snapshot).and_then(|()| {
            let text = match document {
                Document::Scenario => {
                    let side = snapshot.side().context("nothing is loaded yet")?;
                    input::to_yaml(&side.edited_scenario(), path.parent().unwrap_or(&path))?
                }
                Document::Picture => render::screen(state, snapshot, self.theme, &path)?,
                Document::Report => {
                    let report = reports().into_iter().nth(state.side);
                    json::pretty(&report.context("nothing is loaded yet")?.1.to_json())? + "\n"
                }
            };
            Ok(atomic::write(&path, text.as_bytes(), existing)?)
        });
        let is_taken = |error: &io::Error| error.kind() == ErrorKind::AlreadyExists;
        match written {
            Ok(()) => {
                let side = snapshot.side().filter(|_| document == Document::Scenario);
                state.saved.extend(side.into_iter().flat_map(Side::what_ifs));
                state.say(format!("Wrote {}", path.display()));
            }
            Err(error) if error.downcast_ref().is_some_and(is_taken) => {
                let text = format!("{} already exists.", path.display());
                let then = Effect::Write(document, path, Existing::Replace);
                state.overlay = Some(Overlay::Confirm { title: "Replace the file?", text, then });
            }
            Err(error) => state.complain(format!("{error:#}")),
        }
    }

    fn check_output(&self, path: &Path, snapshot: &Snapshot) -> anyhow::Result<()> {
        // A reload or a what-if may have named more files since.
        let settings = snapshot.sides.iter().filter_map(|side| side.settings.as_ref());
        let mut inputs =
            settings.flat_map(|it| it.input_files()).chain(self.inputs.iter().cloned());
        let is_input = inputs.any(|input| atomic::same_file(&input, path));
        ensure!(!is_input, "{} is an input of this run; write to another file", path.display());
        ensure!(!path.exists() || path.is_file(), "{} is not a file", path.display());
        Ok(())
    }
}
