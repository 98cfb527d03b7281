//! Runs jobs side by side, as far as the processors allow.

use std::fs;
use std::slice::Iter;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

/// So many run whatever the load. More would slow guests that spin for each other.
const STEADY_JOBS: u8 = 2;
/// A further one begins when this share of a processor has been idle for so long.
const SPARE_SHARE: f64 = 0.7;
const SPARE_TIME: Duration = Duration::from_secs(2);

/// Does `work` for each of `items`, at most `jobs` at a time. They are in the order of their length. The first job
/// begins with the shortest, so that most failures show early, and the others with the longest, so that none of
/// those is left running alone at the end.
pub fn run<T: Sync>(items: &[T], jobs: u8, work: impl Fn(&T) + Sync) {
    let queue = Mutex::new(items.iter());
    let left =
        || -> MutexGuard<'_, Iter<'_, T>> { queue.lock().unwrap_or_else(PoisonError::into_inner) };
    let take = |job| {
        while job >= STEADY_JOBS && left().len() > 0 && !has_a_spare_processor() {}
        match job {
            0 => left().next(),
            _ => left().next_back(),
        }
    };
    thread::scope(|scope| {
        for job in 0..jobs {
            let (take, work) = (&take, &work);
            scope.spawn(move || std::iter::from_fn(|| take(job)).for_each(work));
        }
    });
}

/// Takes [`SPARE_TIME`] to find out.
fn has_a_spare_processor() -> bool {
    let idle_seconds = || -> Option<f64> {
        let uptime = fs::read_to_string("/proc/uptime").ok()?;
        uptime.split_whitespace().nth(1)?.parse().ok()
    };
    let before = idle_seconds();
    thread::sleep(SPARE_TIME);
    let idle = idle_seconds().zip(before).map(|(now, then)| now - then);
    idle.is_some_and(|idle| idle >= SPARE_SHARE * SPARE_TIME.as_secs_f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_item_is_done_once_and_one_job_takes_the_shortest_first() {
        let items = Vec::from_iter(0..50);
        for jobs in 1..=2 {
            let done = Mutex::new(Vec::new());
            run(&items, jobs, |&item| done.lock().unwrap().push(item));
            let mut done = done.into_inner().unwrap();
            if jobs > 1 {
                done.sort_unstable();
            }
            assert_eq!(done, items);
        }
    }
}
