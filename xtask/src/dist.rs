//! Packs the installed tree as an archive in the layout of Google's: `lib/`, `include/` and licences at the top.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::install::write_tree;
use crate::workspace::{build_release, cargo, output, root, run, target};

pub struct DistOptions {
    pub target: Option<String>,
    /// A folder in which the libraries and the tool are already built.
    pub built: Option<PathBuf>,
    pub check: bool,
}

pub fn dist(options: &DistOptions) -> Result<()> {
    let triple = options.target.clone().map_or_else(host_triple, Ok)?;
    ensure!(triple.contains("-linux-"), "archives have Linux's layout, so there is none for {triple}");
    let built = options.built.clone().map_or_else(|| build_release(options.target.as_deref()), Ok)?;

    let name = format!("ferroflow-{}-{triple}", env!("CARGO_PKG_VERSION"));
    let (tree, archive) = (target().join("dist").join(&name), target().join(format!("dist/{name}.tar.gz")));
    if tree.exists() {
        fs::remove_dir_all(&tree)?;
    }
    write_tree(&built, &tree, &tree, &triple)?;
    // Naming the entries, and not ".", leaves the permissions of the folder that a user unpacks into as they are.
    let mut entries = fs::read_dir(&tree)?.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>>>()?;
    entries.sort();
    let mut tar = Command::new("tar");
    run(tar.args(["--owner=0", "--group=0", "--sort=name", "-czf"]).arg(&archive).arg("-C").arg(&tree).args(entries))?;
    fs::remove_dir_all(&tree)?;
    println!("Wrote {}", archive.display());
    if options.check {
        run(Command::new("sh").arg(root().join("tests/package/check.sh")).arg(&archive))
    } else {
        Ok(())
    }
}

pub fn host_triple() -> Result<String> {
    let version = output(cargo().args(["--version", "--verbose"]))?;
    Ok(version.lines().filter_map(|line| line.strip_prefix("host: ")).collect())
}
