//! Graphs, and what an op is written against.
