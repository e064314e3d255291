//! A scratch folder to run the binary in.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_kvscope");

/// Four requests, 2 s apart, with 3,512 input and 36 output tokens; 1,536 can be hit.
pub const TRACE: &str = r#"{"timestamp": 0, "input_length": 1100, "output_length": 10, "hash_ids": [1, 2, 3]}
{"timestamp": 2000, "input_length": 1300, "output_length": 12, "hash_ids": [1, 2, 4]}
{"timestamp": 4000, "input_length": 600, "output_length": 8, "hash_ids": [1, 5]}
{"timestamp": 6000, "input_length": 512, "output_length": 6, "hash_ids": [6]}
"#;

pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    /// It holds [`TRACE`] as `trace.jsonl`.
    pub fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().expect("a scratch folder"));
        sandbox.write("trace.jsonl", TRACE);
        sandbox
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().expect("a parent")).expect("a folder");
        std::fs::write(path, contents).expect("a file");
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).expect(name)
    }

    pub fn json_lines(&self, name: &str) -> Vec<Value> {
        self.read(name).lines().map(|line| serde_json::from_str(line).expect(line)).collect()
    }

    /// Each row of a CSV file as an object, with numbers as numbers.
    pub fn csv_rows(&self, name: &str) -> Vec<Value> {
        let mut reader = csv::Reader::from_path(self.path(name)).expect(name);
        let header = reader.headers().expect("a header").clone();
        let cell = |text: &str| text.parse::<f64>().map_or_else(|_| text.into(), Value::from);
        let object = |row: csv::StringRecord| header.iter().zip(row.iter().map(cell)).collect();
        reader.records().map(|row| object(row.expect("a row"))).collect()
    }

    /// The names in the folder, sorted.
    pub fn files(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.path()).expect("the folder").flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.file_name().display().to_string()).collect();
        names.sort();
        names
    }

    /// `arguments` are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str) -> Finished {
        self.command(arguments).output().expect("the binary starts").into()
    }

    pub fn run_with_stdin(&self, arguments: &str, stdin: impl Into<Vec<u8>>) -> Finished {
        let mut command = assert_cmd::Command::from_std(self.command(arguments));
        command.write_stdin(stdin).output().expect("the binary starts").into()
    }
}

#[derive(Debug)]
pub struct Finished {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).expect("UTF-8 output");
        Self {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Finished {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.status, Some(0), "{self:?}");
        self
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok().stdout).expect("JSON on stdout")
    }

    /// It was bad usage or input, and the message has all of `parts`.
    #[track_caller]
    pub fn refused(self, parts: &[&str]) {
        assert_eq!((self.status, self.stdout.as_str()), (Some(2), ""), "{self:?}");
        for part in parts {
            assert!(self.stderr.contains(part), "{part:?} is not in {:?}", self.stderr);
        }
    }
}

#[track_caller]
pub fn number(object: &Value, key: &str) -> f64 {
    object[key].as_f64().unwrap_or_else(|| panic!("no number under {key} in {object}"))
}

pub fn sum(rows: &[Value], key: &str) -> f64 {
    rows.iter().map(|row| number(row, key)).sum()
}
