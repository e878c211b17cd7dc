//! Where things are, and how to run cargo and other commands.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

/// The name that cargo gives the shared library.
pub const BUILT_LIBRARY: &str = "libtensorflow.so";
/// The name that the loader asks for.
pub const SONAME: &str = "libtensorflow.so.2";

#[derive(Clone, Copy)]
pub enum Profile {
    Dev,
    Release,
}

/// Cargo names the package's folder when it runs xtask, which stays right if the checkout has moved since the build.
pub fn root() -> &'static Path {
    static PACKAGE: LazyLock<PathBuf> =
        LazyLock::new(|| env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into()).into());
    PACKAGE.parent().expect("xtask is a folder of the workspace")
}

pub fn target() -> PathBuf {
    env::var_os("CARGO_TARGET_DIR").and_then(|dir| std::path::absolute(dir).ok()).unwrap_or(root().join("target"))
}

pub fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(root()).env("CARGO_TARGET_DIR", target());
    command
}

pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {}", command.get_program().display()))?;
    ensure!(status.success(), "{command:?} failed: {status}");
    Ok(())
}

/// Builds the library, and returns a folder that programs can be linked and run against.
///
/// The release build also has the static library, so that `demo` and `install` share one build.
pub fn build_library(profile: Profile) -> Result<PathBuf> {
    let (arguments, folder) = match profile {
        // The same packages as `cargo test --workspace` builds, so that their dependencies get the same features.
        Profile::Dev => (&["build", "--workspace", "--all-targets"][..], "debug"),
        Profile::Release => {
            (&["rustc", "--release", "--package", "ferroflow-ffi", "--crate-type", "cdylib,staticlib"][..], "release")
        }
    };
    run(cargo().args(arguments))?;
    let folder = target().join(folder);
    link(BUILT_LIBRARY, &folder.join(SONAME))?;
    Ok(folder)
}

/// Makes `path` a symbolic link to `original`, replacing whatever it was.
pub fn link(original: &str, path: &Path) -> Result<()> {
    // A failure to remove shows in the next step.
    let _ = fs::remove_file(path);
    std::os::unix::fs::symlink(original, path).with_context(|| format!("cannot create {}", path.display()))
}

/// Writes a file and its folders. The old file is replaced in one step, so a program that has it mapped is unharmed.
pub fn write(path: &Path, contents: &[u8]) -> Result<()> {
    let partial = path.with_added_extension("partial");
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| fs::write(&partial, contents))
        .and_then(|()| fs::rename(&partial, path))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Lists the files below `folder`, sorted.
pub fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))? {
        let path = entry?.path();
        if path.is_dir() { files.extend(files_under(&path)?) } else { files.push(path) }
    }
    files.sort();
    Ok(files)
}
