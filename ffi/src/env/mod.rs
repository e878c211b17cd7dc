//! Files on any file system, clocks, threads and shared libraries, for plugins and their hosts.
