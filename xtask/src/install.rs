//! Writes the installed tree: libraries, headers, the tool, and the files that pkg-config and CMake look for.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

use crate::dist::host_triple;
use crate::licences::third_party_licences;
use crate::workspace::{BUILT_LIBRARY, SONAME, build_release, files_under, link, root, write};

/// The release of TensorFlow whose behaviour the library follows.
const VERSION: &str = "2.21.0";

/// Programs and build scripts ask for TensorFlow's other libraries by name; ours is all of them.
const ALIASES: [&str; 6] = [
    SONAME,
    "libtensorflow.so",
    "libtensorflow_framework.so",
    "libtensorflow_framework.so.2",
    "libtensorflow_framework.so.2.21.0",
    "libtensorflow_cc.so.2",
];

pub fn install(prefix: &Path) -> Result<()> {
    let prefix = std::path::absolute(prefix)?;
    write_tree(&build_release(None)?, &prefix, &prefix.join("share/doc/ferroflow"), &host_triple()?)?;
    println!("Installed Ferroflow in {}", prefix.display());
    Ok(())
}

/// Installs what is in `built`, which was compiled for `triple`. The licences go in `docs`.
pub fn write_tree(built: &Path, prefix: &Path, docs: &Path, triple: &str) -> Result<()> {
    let (lib, library) = (prefix.join("lib"), format!("libtensorflow.so.{VERSION}"));
    for (from, to) in [(BUILT_LIBRARY, lib.join(&library)), ("ferroflow", prefix.join("bin/ferroflow"))] {
        copy(&built.join(from), &to)?;
        fs::set_permissions(to, fs::Permissions::from_mode(0o755))?;
    }
    copy(&built.join("libtensorflow.a"), &lib.join("libtensorflow.a"))?;
    for alias in ALIASES {
        link(&library, &lib.join(alias))?;
    }

    for header in files_under(&root().join("include"))? {
        copy(&header, &prefix.join(header.strip_prefix(root())?))?;
    }
    let templates = root().join("xtask/templates");
    for template in files_under(&templates)? {
        let text = fs::read_to_string(&template)?.replace("@VERSION@", VERSION);
        write(&lib.join(template.strip_prefix(&templates)?), text.as_bytes())?;
    }
    for name in ["LICENSE", "NOTICE"] {
        copy(&root().join(name), &docs.join(name))?;
    }
    write(&docs.join("THIRD_PARTY_LICENSES"), third_party_licences(triple)?.as_bytes())
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    write(to, &fs::read(from).with_context(|| format!("cannot read {}", from.display()))?)
}
