//! Tests of the planner and the executor, on graphs that are built here.

mod builder;
mod execution;
mod rewrites;
