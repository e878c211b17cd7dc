//! Gives the shared library the name and the symbol versions that programs linked against TensorFlow ask for.

use std::env::var;
use std::error::Error;
use std::process::Command;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=versions.map");
    println!("cargo::rerun-if-changed=startup.ld");
    if var("CARGO_CFG_TARGET_OS")? != "linux" {
        return Ok(());
    }
    let mut arguments = vec![
        "-Wl,-soname,libtensorflow.so.2".to_owned(),
        // A host may call dlclose while a session or context is alive, and their threads need the code to stay.
        "-Wl,-z,nodelete".to_owned(),
        // Google's build has the version VERS_1.0, and the Python wheel's has "tensorflow". Declaring both, empty, lets
        // the loader bind either kind of program to our unversioned symbols without a warning.
        format!("-Wl,--version-script={}/versions.map", var("CARGO_MANIFEST_DIR")?),
        format!("-Wl,--script={}/startup.ld", var("CARGO_MANIFEST_DIR")?),
    ];
    // GNU ld refuses a second version script beside rustc's own. The toolchain ships lld, but defaults to it only here.
    if var("TARGET")? != "x86_64-unknown-linux-gnu" {
        let sysroot = String::from_utf8(Command::new(var("RUSTC")?).arg("--print=sysroot").output()?.stdout)?;
        arguments.push(format!("-B{}/lib/rustlib/{}/bin/gcc-ld", sysroot.trim_end(), var("HOST")?));
        arguments.push("-fuse-ld=lld".to_owned());
    }
    for argument in arguments {
        println!("cargo::rustc-link-arg-cdylib={argument}");
    }
    Ok(())
}
