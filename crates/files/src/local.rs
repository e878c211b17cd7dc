//! Local paths and `file://`.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{FileExt, MetadataExt};

use ferroflow_tensor::{Result, Status};

use crate::{FileSystem, RandomAccessFile, Stat, WritableFile, path::split_uri};

pub struct Local;

/// Calls `action` with the name that the operating system knows, and adds the path to an error.
fn at<T>(path: &str, action: impl FnOnce(&str) -> io::Result<T>) -> Result<T> {
    action(split_uri(path).2).map_err(|error| {
        let cause = Status::from(error);
        Status::new(cause.code(), format!("{path}; {cause}"))
    })
}

impl FileSystem for Local {
    fn open(&self, path: &str) -> Result<Box<dyn RandomAccessFile>> {
        let file = at(path, |name| {
            let file = File::open(name)?;
            if file.metadata()?.is_dir() { Err(io::ErrorKind::IsADirectory.into()) } else { Ok(file) }
        })?;
        Ok(Box::new(Reading { path: path.to_owned(), file }))
    }

    fn create(&self, path: &str, append: bool) -> Result<Box<dyn WritableFile>> {
        let file =
            at(path, |name| File::options().create(true).write(true).append(append).truncate(!append).open(name))?;
        Ok(Box::new(Writing { path: path.to_owned(), file: BufWriter::new(file) }))
    }

    fn stat(&self, path: &str) -> Result<Stat> {
        let metadata = at(path, |name| fs::metadata(name))?;
        let modified = metadata.mtime().saturating_mul(1_000_000_000).saturating_add(metadata.mtime_nsec());
        Ok(Stat { len: metadata.len(), modified, is_dir: metadata.is_dir() })
    }

    fn children(&self, path: &str) -> Result<Vec<String>> {
        at(path, |name| fs::read_dir(name)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect())
    }

    fn create_dir(&self, path: &str) -> Result<()> {
        at(path, |name| fs::create_dir(name))
    }

    fn remove_file(&self, path: &str) -> Result<()> {
        at(path, |name| fs::remove_file(name))
    }

    fn remove_dir(&self, path: &str) -> Result<()> {
        at(path, |name| fs::remove_dir(name))
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        at(from, |name| fs::rename(name, split_uri(to).2)).map_err(|status| status.at(format_args!("moving to {to}")))
    }
}

struct Reading {
    path: String,
    file: File,
}

impl RandomAccessFile for Reading {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.file.read_at(&mut buffer[filled..], offset.saturating_add(filled as u64)) {
                Ok(0) => break,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                count => filled += at(&self.path, |_| count)?,
            }
        }
        Ok(filled)
    }
}

struct Writing {
    path: String,
    file: BufWriter<File>,
}

impl WritableFile for Writing {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        at(&self.path, |_| self.file.write_all(bytes))
    }

    fn flush(&mut self) -> Result<()> {
        at(&self.path, |_| self.file.flush())
    }

    fn sync(&mut self) -> Result<()> {
        self.flush()?;
        at(&self.path, |_| self.file.get_ref().sync_data())
    }
}
