//! Turns Ctrl-C and its kin into a request to stop.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};

use rdmalat_host::Root;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// From the first call on, SIGINT, SIGTERM and SIGHUP set this flag and do not end the process.
pub fn interrupt_flag() -> Arc<AtomicBool> {
    static FLAG: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
        let flag = Arc::default();
        let hangup = (!is_ignored(SIGHUP)).then_some(SIGHUP);
        for signal in [SIGINT, SIGTERM].into_iter().chain(hangup) {
            // Without its handler a signal ends the process, and that stops the run too.
            let _ = signal_hook::flag::register(signal, Arc::clone(&flag));
        }
        flag
    });
    Arc::clone(&FLAG)
}

/// `nohup` ignores SIGHUP for us, and a handler would undo that.
fn is_ignored(signal: i32) -> bool {
    let status = Root::system()
        .read_text("/proc/self/status")
        .unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|digits| u128::from_str_radix(digits.trim(), 16).ok());
    mask.is_some_and(|mask| (mask >> (signal - 1)) & 1 == 1)
}
