//! Compiles the C and C++ tests and examples against a library, and runs them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::surface;
use crate::workspace::{Profile, build_library, cargo, files_under, root, run, target};

const VALGRIND: [&str; 4] =
    ["--quiet", "--error-exitcode=1", "--leak-check=full", "--show-leak-kinds=definite,indirect"];
/// Threads that are still running at exit make their thread-local storage look "possibly lost".
const LEAK_ERRORS: &str = "--errors-for-leak-kinds=definite,indirect";

pub struct TestOptions {
    pub valgrind: bool,
    pub reference: Option<PathBuf>,
    pub library: Option<PathBuf>,
    pub filter: Option<String>,
}

/// A library with its headers.
struct Installation {
    lib: PathBuf,
    include: PathBuf,
    /// Whether this is TensorFlow's own, which makes the tests skip the differences that the docs list.
    reference: bool,
}

impl Installation {
    fn ours(lib: PathBuf) -> Self {
        Self { lib, include: root().join("include"), reference: false }
    }

    fn compile(&self, source: &Path) -> Result<PathBuf> {
        let (variable, compiler, standard) =
            if has_extension(source, "c") { ("CC", "cc", "-std=gnu11") } else { ("CXX", "c++", "-std=c++17") };
        let folder = target().join("programs");
        fs::create_dir_all(&folder)?;
        let program = folder.join(source.file_stem().context("a source file has a name")?);

        let mut command = Command::new(env::var_os(variable).unwrap_or(compiler.into()));
        command.args([standard, "-g", "-Wall", "-Wextra", "-Werror", "-pthread"]).arg(source).arg("-o").arg(&program);
        command.arg(if self.reference { "-isystem" } else { "-I" }).arg(&self.include);
        command.arg("-L").arg(&self.lib).arg(format!("-Wl,-rpath,{}", self.lib.display()));
        command.args(["-ltensorflow", "-lm"]);
        if self.reference {
            command.args(["-DREFERENCE", "-ltensorflow_framework"]);
        }
        run(&mut command)?;
        Ok(program)
    }

    /// Runs a test from the workspace's root, with an empty folder in `TEST_TMPDIR`. Only a failure's output is shown.
    fn check(&self, source: &Path, valgrind: bool) -> Result<()> {
        let program = self.compile(source)?;
        let scratch = program.with_extension("tmp");
        if scratch.exists() {
            fs::remove_dir_all(&scratch)?;
        }
        fs::create_dir(&scratch)?;

        let mut command = Command::new(if valgrind { Path::new("valgrind") } else { &program });
        if valgrind {
            command.args(VALGRIND).arg(LEAK_ERRORS).arg(&program);
        }
        command.current_dir(root()).env("TEST_TMPDIR", scratch).env("LD_LIBRARY_PATH", &self.lib);
        let output = command.output().with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        ensure!(output.status.success(), "{}\n{stdout}{stderr}", output.status);
        Ok(())
    }
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension == wanted)
}

pub fn demo() -> Result<()> {
    let installation = Installation::ours(build_library(Profile::Release)?);
    let program = installation.compile(&root().join("examples/digits/digits.c"))?;
    run(Command::new(program).current_dir(root()).env("LD_LIBRARY_PATH", &installation.lib))
}

pub fn test(options: &TestOptions) -> Result<()> {
    let installation = match (&options.reference, &options.library) {
        (Some(folder), _) => {
            let folder = std::path::absolute(folder)?;
            Installation { lib: folder.join("lib"), include: folder.join("include"), reference: true }
        }
        (None, Some(folder)) => Installation::ours(std::path::absolute(folder)?),
        (None, None) => {
            let lib = build_library(Profile::Dev)?;
            if !options.valgrind && options.filter.is_none() {
                run(cargo().args(["test", "--workspace"]))?;
            }
            Installation::ours(lib)
        }
    };

    let mut sources = [files_under(&root().join("tests/c"))?, files_under(&root().join("examples"))?].concat();
    // This one frees nothing that it is given, and TensorFlow would crash.
    if !installation.reference && !options.valgrind {
        sources.push(surface::write_null_test()?);
    }
    let (mut passed, mut failed) = (0, 0);
    for source in sources {
        let name = source.strip_prefix(root()).unwrap_or(&source).display().to_string();
        let is_program = has_extension(&source, "c") || has_extension(&source, "cc");
        if !is_program || options.filter.as_ref().is_some_and(|filter| !name.contains(filter)) {
            continue;
        }
        // TensorFlow has its DLPack functions only in C++.
        if installation.reference && name.contains("dlpack") {
            continue;
        }
        match installation.check(&source, options.valgrind) {
            Ok(()) => {
                println!("{name} ... ok");
                passed += 1;
            }
            Err(error) => {
                println!("{name} ... FAILED: {error:#}");
                failed += 1;
            }
        }
    }
    ensure!(failed == 0, "{failed} of {} C programs failed", passed + failed);
    ensure!(passed > 0, "no C program matches the name");
    println!("{passed} C programs passed");
    Ok(())
}
