"""The cases, a module for each family of ops. Each module has a `family`."""
