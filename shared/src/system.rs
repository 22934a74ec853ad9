//! What the machine has: its cores, the memory that processes hold, and errors that mean it has run short.

use std::error::Error;
use std::io;
use std::num::NonZero;

pub use os::{memory_of, processes};

pub const MIB: u64 = 1024 * 1024;

pub fn cores() -> u32 {
    std::thread::available_parallelism().map_or(1, NonZero::get) as u32
}

/// The process group that `pid` is in.
pub fn group_of(pid: u32) -> Option<u32> {
    #[cfg(unix)]
    return nix::unistd::getpgid(Some(nix::unistd::Pid::from_raw(pid as i32)))
        .ok()
        .map(|group| group.as_raw() as u32);
    #[cfg(not(unix))]
    None
}

/// The I/O errors among `error` and its causes.
pub fn io_causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a io::Error> {
    causes(error).filter_map(|cause| cause.downcast_ref())
}

/// `error` and its causes, with those that an `io::Error` wraps, which its `source` skips.
pub fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &(dyn Error + 'static)),
        None => (*error).source(),
    })
}

/// Whether `error` comes of our own lack of descriptors, memory or processes.
pub fn is_shortage(error: &(dyn Error + 'static)) -> bool {
    io_causes(error).any(|error| {
        #[cfg(unix)]
        if let Some(code) = error.raw_os_error() {
            use nix::errno::Errno::{self, EAGAIN, EMFILE, ENFILE, ENOBUFS, ENOMEM};
            return matches!(Errno::from_raw(code), EMFILE | ENFILE | ENOMEM | ENOBUFS | EAGAIN);
        }
        error.kind() == io::ErrorKind::OutOfMemory
    })
}

#[cfg(target_os = "linux")]
mod os {
    use std::fs;

    pub fn processes() -> Vec<u32> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }

    /// In bytes. The program's own file is left out, since all who run it share its pages.
    pub fn memory_of(pid: u32) -> u64 {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
        let kilobytes = |line: &str| {
            let (name, value) = line.strip_suffix(" kB")?.split_once(':')?;
            value.trim().parse::<u64>().ok().filter(|_| ["RssAnon", "RssShmem", "VmSwap"].contains(&name))
        };
        1024 * status.lines().filter_map(kilobytes).sum::<u64>()
    }
}

#[cfg(not(target_os = "linux"))]
mod os {
    use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

    pub fn processes() -> Vec<u32> {
        let Ok(mut system) = System::new() else { return Vec::new() };
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, ProcessRefreshKind::nothing());
        system.processes().keys().map(|pid| pid.as_u32()).collect()
    }

    /// In bytes.
    pub fn memory_of(pid: u32) -> u64 {
        let (Ok(mut system), pid) = (System::new(), Pid::from_u32(pid)) else { return 0 };
        let wanted = ProcessRefreshKind::nothing().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, wanted);
        system.process(pid).map_or(0, sysinfo::Process::memory)
    }
}
