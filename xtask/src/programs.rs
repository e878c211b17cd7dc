//! Compiles the C, C++ and Fortran tests and examples against a library, and runs them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::surface;
use crate::workspace::{build_dev, build_release, cargo, files_under, root, run, target};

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
        let (compiler, standard) = compiler_of(source).context("not a program")?;
        let folder = target().join(if self.reference { "reference-programs" } else { "programs" });
        fs::create_dir_all(&folder)?;
        let program = folder.join(source.file_stem().context("a source file has a name")?);

        let mut command = Command::new(compiler);
        // Fortran leaves its module files in the working folder.
        command.current_dir(&folder);
        command.args([standard, "-g", "-Wall", "-Wextra", "-Werror", "-pthread"]).arg(source).arg("-o").arg(&program);
        command.arg(if self.reference { "-isystem" } else { "-I" }).arg(&self.include);
        command.arg("-L").arg(&self.lib).arg(format!("-Wl,-rpath,{}", self.lib.display()));
        command.args(["-ltensorflow", "-lm", "-ldl"]).args(env::var("LDFLAGS").unwrap_or_default().split_whitespace());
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

/// The compiler for a program's source, and the flag for its standard.
fn compiler_of(source: &Path) -> Option<(OsString, &'static str)> {
    let (variable, compiler, standard) = match source.extension()?.to_str()? {
        "c" => ("CC", "cc", "-std=gnu11"),
        "cc" => ("CXX", "c++", "-std=c++17"),
        "f90" => ("FC", "gfortran", "-std=f2018"),
        _ => return None,
    };
    Some((env::var_os(variable).unwrap_or(compiler.into()), standard))
}

pub fn demo() -> Result<()> {
    let installation = Installation::ours(build_release(None)?);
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
            let lib = build_dev()?;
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
        let Some((compiler, _)) = compiler_of(&source) else { continue };
        if options.filter.as_ref().is_some_and(|filter| !name.contains(filter)) {
            continue;
        }
        // TensorFlow has its DLPack functions only in C++, and nothing of ferroflow.h.
        if installation.reference && ["dlpack", "guest_", "signatures"].iter().any(|part| name.contains(part)) {
            continue;
        }
        if !name.ends_with(".c") && Command::new(&compiler).arg("--version").output().is_err() {
            println!("{name} ... skipped: {} is not installed", compiler.display());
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
    println!("{passed} C programs passed");
    if !options.valgrind && cfg!(target_os = "linux") {
        let ours = match &options.library {
            _ if !installation.reference => installation.lib,
            Some(folder) => std::path::absolute(folder)?,
            None => build_dev()?,
        };
        let reference = options.reference.as_ref().map(std::path::absolute).transpose()?;
        passed += crate::cluster::test(&ours, reference.as_deref(), options.filter.as_deref())?;
    }
    ensure!(passed > 0, "no test matches the name");
    Ok(())
}
