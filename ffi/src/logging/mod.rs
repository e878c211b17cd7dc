//! Log lines for plugins. They go to the listeners of `TF_RegisterLogListener`, or else to standard error.
