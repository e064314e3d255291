//! Output files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// What to do when the file is already there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    Replace,
    /// Fail with [`ErrorKind::AlreadyExists`].
    Keep,
}

/// Writes `contents` to `path` in one step. An error names the path.
pub fn write(path: &Path, contents: &[u8], existing: Existing) -> io::Result<()> {
    let mut file = AtomicFile::create(path, existing)?;
    file.write_all(contents)?;
    file.commit()
}

/// Whether two paths lead to one file, existing or not.
pub fn same_file(a: &Path, b: &Path) -> bool {
    matches!((destination(a), destination(b)), (Ok(a), Ok(b)) if a == b)
}

/// A file written beside its destination and moved there by [`Self::commit`]. Dropping it instead
/// leaves the destination as it was. Every error names the path.
#[derive(Debug)]
pub struct AtomicFile {
    path: PathBuf,
    writer: BufWriter<File>,
    /// Absent for a pipe or a device, which is written in place.
    draft: Option<Draft>,
}

#[derive(Debug)]
struct Draft {
    path: TempPath,
    destination: PathBuf,
    existing: Existing,
}

impl AtomicFile {
    /// Fails now if the folder is missing, read-only or full, so call it before a long run.
    pub fn create(path: &Path, existing: Existing) -> io::Result<Self> {
        let (file, draft) = open(path, existing).map_err(|error| naming(path, error))?;
        Ok(Self { path: path.into(), writer: BufWriter::with_capacity(1 << 16, file), draft })
    }

    pub fn stdout() -> io::Result<Self> {
        #[cfg(unix)]
        let handle = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?;
        #[cfg(windows)]
        let handle =
            std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned()?;
        Ok(Self { path: "stdout".into(), writer: BufWriter::new(handle.into()), draft: None })
    }

    pub fn commit(mut self) -> io::Result<()> {
        self.flush()?;
        let Some(draft) = self.draft else { return Ok(()) };
        let moved = self.writer.get_ref().sync_all().and_then(|()| match draft.existing {
            Existing::Replace => Ok(draft.path.persist(&draft.destination)?),
            Existing::Keep => Ok(draft.path.persist_noclobber(&draft.destination)?),
        });
        moved.map_err(|error| naming(&self.path, error))
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes).map_err(|error| naming(&self.path, error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush().map_err(|error| naming(&self.path, error))
    }
}

fn open(path: &Path, existing: Existing) -> io::Result<(File, Option<Draft>)> {
    let present = fs::metadata(path).ok();
    let is_stream = ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|p| path.starts_with(p));
    match &present {
        Some(present) if present.is_dir() => return Err(ErrorKind::IsADirectory.into()),
        Some(present) if is_stream || !present.is_file() => {
            return Ok((File::options().append(true).open(path)?, None));
        }
        Some(_) if existing == Existing::Keep => return Err(ErrorKind::AlreadyExists.into()),
        Some(present) if present.permissions().readonly() => {
            return Err(ErrorKind::PermissionDenied.into());
        }
        _ => {}
    }
    let destination = destination(path)?;
    let (mut file, draft_path) = tempfile::Builder::new()
        .prefix(".kvscope-")
        .make_in(destination.parent().unwrap_or(&destination), |path| File::create_new(path))?
        .into_parts();
    if let Some(present) = present {
        file.set_permissions(present.permissions())?;
    }
    claim_a_block(&mut file)?;
    Ok((file, Some(Draft { path: draft_path, destination, existing })))
}

/// An empty file needs no space, so a full disk shows only at the first write.
fn claim_a_block(file: &mut File) -> io::Result<()> {
    file.write_all(&[0; 4096])?;
    file.set_len(0)?;
    io::Seek::rewind(file)
}

/// Where `path` leads once links are followed.
fn destination(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|_| {
        let path = std::path::absolute(path)?;
        let ends_in_separator = path.to_string_lossy().ends_with(std::path::is_separator);
        match (path.parent(), path.file_name()) {
            (Some(folder), Some(name)) if !ends_in_separator => {
                Ok(folder.canonicalize()?.join(name))
            }
            _ => Err(ErrorKind::NotFound.into()),
        }
    })
}

fn naming(path: &Path, error: io::Error) -> io::Error {
    let cause = match error.kind() {
        ErrorKind::NotFound => "its folder does not exist".into(),
        ErrorKind::AlreadyExists => "it already exists".into(),
        ErrorKind::IsADirectory => "it is a folder".into(),
        ErrorKind::StorageFull => "the disk is full".into(),
        ErrorKind::PermissionDenied => "permission denied".into(),
        _ => error.to_string(),
    };
    io::Error::new(error.kind(), format!("cannot write {}: {cause}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_abandoned_file_leaves_no_trace() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        write(&path, b"old", Existing::Keep).unwrap();
        let mut file = AtomicFile::create(&path, Existing::Replace).unwrap();
        file.write_all(b"new").and_then(|()| file.flush()).unwrap();
        drop(file);
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_file_that_appears_meanwhile_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        let file = AtomicFile::create(&path, Existing::Keep).unwrap();
        fs::write(&path, "theirs").unwrap();
        assert_eq!(file.commit().unwrap_err().kind(), ErrorKind::AlreadyExists);
        assert_eq!(fs::read(&path).unwrap(), b"theirs");
    }

    #[cfg(unix)]
    #[test]
    fn a_link_is_written_through() {
        let folder = tempfile::tempdir().unwrap();
        let (real, link) = (folder.path().join("real"), folder.path().join("link"));
        fs::write(&real, "old").unwrap();
        std::os::unix::fs::symlink(&real, &link).unwrap();
        write(&link, b"new", Existing::Replace).unwrap();
        assert!(link.is_symlink() && same_file(&real, &link));
        assert_eq!(fs::read(&real).unwrap(), b"new");
    }
}
