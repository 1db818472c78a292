//! Runs concurrent code under `shuttle`, which controls the order of its threads and detects deadlocks.
//!
//! A source file under test imports its locks from `super::sync`. A test module compiles that file a second time with
//! `#[path]`, next to this module's [`sync`], so the engine's own build contains no test code.

use shuttle::{
    Config, Runner,
    scheduler::{PctScheduler, RandomScheduler},
};

const SEED: u64 = 1;
/// The maximum number of ordering constraints in a bug that probabilistic concurrency testing (PCT) searches for.
const MAX_BUG_DEPTH: usize = 3;

/// The interface of `mr_io::sync`, in which each operation is a scheduling point.
pub(crate) mod sync {
    pub(crate) use shuttle::sync::{Condvar, Mutex, MutexGuard, RwLock, RwLockReadGuard, atomic};

    pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        mutex.lock().unwrap()
    }

    pub(crate) fn wait_while<'a, T>(
        condvar: &Condvar,
        guard: MutexGuard<'a, T>,
        condition: impl FnMut(&mut T) -> bool,
    ) -> MutexGuard<'a, T> {
        condvar.wait_while(guard, condition).unwrap()
    }
}

/// Runs `test` under `schedule_count` random schedules, and as many PCT schedules.
pub(crate) fn explore_schedules(schedule_count: usize, test: impl Fn() + Copy + Send + Sync + 'static) {
    Runner::new(RandomScheduler::new_from_seed(SEED, schedule_count), Config::new()).run(test);
    Runner::new(PctScheduler::new_from_seed(SEED, MAX_BUG_DEPTH, schedule_count), Config::new()).run(test);
}

/// Runs `work` on `worker_count` threads, and returns their results in worker order.
pub(crate) fn run_workers<T: Send>(worker_count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let work = &work;
    shuttle::thread::scope(|scope| {
        let threads: Vec<_> = (0..worker_count).map(|worker| scope.spawn(move || work(worker))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
