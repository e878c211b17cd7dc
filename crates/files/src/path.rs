//! Paths, which may be URIs, as text.

use ferroflow_tensor::{Result, status};

/// The path that a string element spells.
pub fn from_bytes(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| status!("the path \"{}\" is not UTF-8", bytes.escape_ascii()))
}

/// The scheme, host and path of `scheme://host/path`. Anything else is all path.
pub fn split_uri(uri: &str) -> (&str, &str, &str) {
    let is_scheme = |scheme: &str| {
        scheme.starts_with(|first: char| first.is_ascii_alphabetic())
            && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".+-".contains(&byte))
    };
    match uri.split_once("://") {
        Some((scheme, rest)) if is_scheme(scheme) => {
            let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            (scheme, host, path)
        }
        _ => ("", "", uri),
    }
}

/// Both parts with one slash between them, or the one that is not empty.
pub fn join(directory: &str, name: &str) -> String {
    if directory.is_empty() || name.is_empty() {
        return [directory, name].concat();
    }
    let slash = if directory.ends_with('/') { "" } else { "/" };
    [directory, slash, name.strip_prefix('/').unwrap_or(name)].concat()
}

/// What comes before the last slash, and what comes after. A root keeps its slash.
pub fn split(uri: &str) -> (&str, &str) {
    let path = split_uri(uri).2;
    let start = uri.len() - path.len();
    match path.rfind('/') {
        Some(slash) => (&uri[..start + slash.max(1)], &path[slash + 1..]),
        None => uri.split_at(start),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_and_joins() {
        assert_eq!(split_uri("gs://bucket/a/b"), ("gs", "bucket", "/a/b"));
        assert_eq!(split_uri("/tmp/a://b"), ("", "", "/tmp/a://b"));
        let paths = ["a", "/a", "a/b/c", "ram://a", "ram://a/b"];
        assert_eq!(paths.map(split), [("", "a"), ("/", "a"), ("a/b", "c"), ("ram://a", ""), ("ram://a/", "b")]);
        assert_eq!([join("", "a"), join("a/", "/b"), join("a", "b")], ["a", "a/b", "a/b"]);
    }
}
