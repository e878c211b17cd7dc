//! Writes the installed tree: libraries, headers, and the files that pkg-config and CMake look for.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

use crate::workspace::{BUILT_LIBRARY, Profile, SONAME, build_library, files_under, link, root, write};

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
    let (built, lib) = (build_library(Profile::Release)?, prefix.join("lib"));

    let library = format!("libtensorflow.so.{VERSION}");
    copy(&built.join(BUILT_LIBRARY), &lib.join(&library))?;
    fs::set_permissions(lib.join(&library), fs::Permissions::from_mode(0o755))?;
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
        copy(&root().join(name), &prefix.join("share/doc/ferroflow").join(name))?;
    }
    println!("Installed Ferroflow in {}", prefix.display());
    Ok(())
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    write(to, &fs::read(from).with_context(|| format!("cannot read {}", from.display()))?)
}
