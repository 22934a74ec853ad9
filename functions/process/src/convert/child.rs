//! A converter's own side. It takes jobs on standard input and answers on standard output, each
//! message after its length, and ends itself if it passes its limit on memory.

use std::io::{self, Read, Write};
use std::process::{exit, id};
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use fetchonce_extract::STACK_SIZE;
use fetchonce_shared::model::Failure;
use fetchonce_shared::system::{MIB, memory_of};

use super::job::{Job, Limits, encode};

pub const FLAG: &str = "--convert-for-parent";
/// The status with which it ends when it has too much memory.
pub const OUT_OF_MEMORY: i32 = 3;
/// The parent holds the answer too, and has no such limit.
const LARGEST_ANSWER: u64 = 64 * MIB;
/// In this time a process can take about 20 MB more.
const LOOK_EVERY: Duration = Duration::from_millis(10);

/// The limit of the job in hand, or zero.
static MEMORY: AtomicU64 = AtomicU64::new(0);

/// Never returns in a process that was started as a converter. Call it first in `main`.
pub fn serve_if_child() {
    if std::env::args_os().nth(1).is_none_or(|flag| flag != FLAG) {
        return;
    }
    // If the machine runs out all the same, Linux should end this process and not its parent.
    std::fs::write("/proc/self/oom_score_adj", "1000").ok();
    let watchdog = thread::current();
    let worker = thread::Builder::new().stack_size(STACK_SIZE).spawn(move || {
        let served = std::panic::catch_unwind(|| serve(&watchdog));
        exit(if served.is_ok() { 0 } else { PANICKED })
    });
    if worker.is_err() {
        exit(1);
    }
    watch()
}

/// As Rust's own.
pub const PANICKED: i32 = 101;

/// Returns once the parent has gone.
fn serve(watchdog: &Thread) -> io::Result<()> {
    let (mut input, mut output) = (io::stdin().lock(), raw_stdout()?);
    loop {
        let limits: Limits = receive(&mut input)?;
        let deadline = Instant::now() + limits.time;
        MEMORY.store(limits.memory, Ordering::SeqCst);
        watchdog.unpark();
        let mut answer = receive::<Job>(&mut input)?.run(deadline);
        if answer.len() as u64 > LARGEST_ANSWER {
            answer = encode(&Err::<(), _>(Failure::too_large()));
        }
        MEMORY.store(0, Ordering::SeqCst);
        output.write_all(&(answer.len() as u32).to_be_bytes())?;
        output.write_all(&answer)?;
    }
}

fn receive<T: serde::de::DeserializeOwned>(input: &mut impl Read) -> io::Result<T> {
    let mut length = [0; 4];
    input.read_exact(&mut length)?;
    let mut message = vec![0; u32::from_be_bytes(length) as usize];
    input.read_exact(&mut message)?;
    Ok(rmp_serde::from_slice(&message).expect("the parent is this same program"))
}

/// The usual handle would search each answer for line ends, and write it in pieces.
fn raw_stdout() -> io::Result<std::fs::File> {
    #[cfg(unix)]
    return Ok(std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?.into());
    #[cfg(windows)]
    return Ok(std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned()?.into());
}

/// Goes by the memory in use. A limit on address space would make allocations fail instead, and some
/// libraries then carry on with half of their input.
fn watch() -> ! {
    #[cfg(unix)]
    let parent = std::os::unix::process::parent_id();
    loop {
        thread::sleep(LOOK_EVERY);
        #[cfg(unix)]
        if std::os::unix::process::parent_id() != parent {
            exit(0);
        }
        match MEMORY.load(Ordering::SeqCst) {
            0 => thread::park(),
            limit if memory_of(id()) > limit => exit(OUT_OF_MEMORY),
            _ => {}
        }
    }
}
