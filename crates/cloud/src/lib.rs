//! The `gs://` and `s3://` file systems.
