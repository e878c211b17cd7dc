//! A copy of some bytes on disk, for data that must be kept exactly but is hardly ever read.
//!
//! The file has no name, so nobody can open or truncate it, and it goes with the process. It is
//! held by a mapping and not by a descriptor, which a host might close or run short of.

use std::io;

/// Bytes that take no memory until they are read. Only Linux has any.
pub struct Spill(platform::Mapping);

impl Spill {
    /// Writes bytes, at least one, to `TMPDIR` or else to `/var/tmp`. It fails where that would
    /// save nothing, because the folder is itself in memory.
    pub fn write(bytes: &[u8]) -> io::Result<Spill> {
        platform::Mapping::write(bytes).map(Spill)
    }

    /// Copies the bytes to a slice of their length.
    pub fn read(&self, to: &mut [u8]) {
        self.0.read(to);
    }
}

#[cfg(target_os = "linux")]
mod platform {
    use std::fs::File;
    use std::io::{self, ErrorKind, Write};
    use std::os::fd::AsRawFd;
    use std::ptr::null_mut;

    pub struct Mapping {
        start: *mut libc::c_void,
        len: usize,
    }

    // SAFETY: the mapping is read-only, and any thread may unmap it.
    unsafe impl Send for Mapping {}
    // SAFETY: nothing writes to the mapping or to its file.
    unsafe impl Sync for Mapping {}

    impl Mapping {
        pub fn write(bytes: &[u8]) -> io::Result<Mapping> {
            let folder = std::env::var_os("TMPDIR").unwrap_or_else(|| "/var/tmp".into());
            let file = tempfile::tempfile_in(folder)?;
            check_is_on_disk(&file)?;
            Mapping::write_to(file, bytes)
        }

        /// `file` is empty, and has no name.
        fn write_to(mut file: File, bytes: &[u8]) -> io::Result<Mapping> {
            check_size_limit(bytes.len())?;
            file.write_all(bytes)?;
            // A full or failing disk must show now, while the caller still has the bytes.
            file.sync_data()?;

            let descriptor = file.as_raw_fd();
            let len = bytes.len();
            // SAFETY: this is only advice, that the file's pages need not stay cached.
            unsafe { libc::posix_fadvise(descriptor, 0, 0, libc::POSIX_FADV_DONTNEED) };
            // SAFETY: a new mapping at an address that the kernel chooses touches no other memory.
            let start = unsafe {
                libc::mmap(
                    null_mut(),
                    len,
                    libc::PROT_READ,
                    libc::MAP_SHARED,
                    descriptor,
                    0,
                )
            };
            if start == libc::MAP_FAILED {
                return Err(io::Error::last_os_error());
            }
            Ok(Mapping { start, len })
        }

        pub fn read(&self, to: &mut [u8]) {
            // SAFETY: the mapping and its file have `len` bytes, which never change. Dropping its
            // pages loses nothing, since they are the file's.
            unsafe {
                to.copy_from_slice(std::slice::from_raw_parts(self.start.cast(), self.len));
                libc::madvise(self.start, self.len, libc::MADV_DONTNEED);
            }
        }
    }

    impl Drop for Mapping {
        fn drop(&mut self) {
            // SAFETY: this is the range that `mmap` gave, and no slice of it outlives `read`.
            unsafe { libc::munmap(self.start, self.len) };
        }
    }

    /// Writing past the process's limit on the size of a file raises a signal that ends it.
    fn check_size_limit(len: usize) -> io::Result<()> {
        let mut limit = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: it writes only to `limit`, which stays zero if it fails.
        unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &raw mut limit) };
        if len as libc::rlim_t > limit.rlim_cur {
            return Err(ErrorKind::FileTooLarge.into());
        }
        Ok(())
    }

    fn check_is_on_disk(file: &File) -> io::Result<()> {
        const TMPFS_MAGIC: u32 = 0x0102_1994;
        const RAMFS_MAGIC: u32 = 0x8584_58f6;
        // SAFETY: the struct holds only integers, for which zeros are valid.
        let mut system: libc::statfs = unsafe { std::mem::zeroed() };
        // SAFETY: the descriptor is open, and the call writes only to `system`.
        if unsafe { libc::fstatfs(file.as_raw_fd(), &raw mut system) } != 0 {
            return Err(io::Error::last_os_error());
        }
        if [TMPFS_MAGIC, RAMFS_MAGIC].contains(&(system.f_type as u32)) {
            return Err(ErrorKind::Unsupported.into());
        }
        Ok(())
    }

    #[cfg(test)]
    mod tests {
        use super::*;

        #[test]
        fn the_bytes_come_back_any_number_of_times() -> io::Result<()> {
            let bytes = Vec::from_iter((0..100_003u32).map(|index| (index % 251) as u8));
            let mapping = Mapping::write_to(tempfile::tempfile()?, &bytes)?;
            for _ in 0..2 {
                let mut copy = vec![0; bytes.len()];
                mapping.read(&mut copy);
                assert!(copy == bytes);
            }
            Ok(())
        }

        #[test]
        fn a_folder_in_memory_is_refused() -> io::Result<()> {
            let refusal = check_is_on_disk(&File::open("/dev/shm")?).unwrap_err();
            assert_eq!(refusal.kind(), ErrorKind::Unsupported);
            Ok(())
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use std::io;

    pub enum Mapping {}

    impl Mapping {
        pub fn write(_: &[u8]) -> io::Result<Mapping> {
            Err(io::ErrorKind::Unsupported.into())
        }

        pub fn read(&self, _: &mut [u8]) {
            match *self {}
        }
    }
}
