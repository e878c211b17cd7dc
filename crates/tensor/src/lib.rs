//! Dtypes, shapes, buffers, strings and statuses.
