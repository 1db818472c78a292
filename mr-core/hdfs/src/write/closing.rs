//! Closes files in the background.
//!
//! A close waits for the data nodes and the name node, and sleeps for half a second if a block report is late. Closing
//! a thousand part files sequentially could take minutes.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use mr_io::sync::lock;
use tokio::{runtime::Handle, sync::Semaphore, task::JoinHandle};

/// Each close holds a thread, and may hold a socket and a local file.
const MAX_CONCURRENT_CLOSES: usize = 16;

/// The recovery action for a file whose close failed. It resends blocks, which needs a writer's memory, so it runs on a
/// worker thread, between that worker's own writes.
type RecoveryAction = Box<dyn FnOnce() -> io::Result<()> + Send>;

pub struct BackgroundCloser {
    runtime: Handle,
    permits: Arc<Semaphore>,
    files: Mutex<Vec<(PathBuf, JoinHandle<Option<RecoveryAction>>)>>,
}

impl BackgroundCloser {
    pub fn new(runtime: Handle) -> Arc<Self> {
        Arc::new(Self { runtime, permits: Arc::new(Semaphore::new(MAX_CONCURRENT_CLOSES)), files: Mutex::default() })
    }

    pub(super) fn start(
        &self,
        path: String,
        close: impl FnOnce() -> Option<RecoveryAction> + Send + 'static,
    ) -> io::Result<()> {
        let path = PathBuf::from(path);
        // Each pending recovery action holds a local file, so recovery actions must not accumulate.
        self.join_matching_tasks(|other, task| other.parent() == path.parent() && task.is_finished())?;
        let permit = self.runtime.block_on(self.permits.clone().acquire_owned());
        let task = self.runtime.spawn_blocking(move || {
            let _permit = permit;
            close()
        });
        lock(&self.files).push((path, task));
        Ok(())
    }

    /// Waits until the files in `directory` are closed.
    pub fn finish(&self, directory: &str) -> io::Result<()> {
        self.join_matching_tasks(|path, _| path.parent() == Some(directory.as_ref()))
    }

    /// Joins the close tasks that match `predicate`, and runs their recovery actions sequentially.
    fn join_matching_tasks(
        &self,
        predicate: impl Fn(&Path, &JoinHandle<Option<RecoveryAction>>) -> bool,
    ) -> io::Result<()> {
        let matching_tasks: Vec<_> = lock(&self.files).extract_if(.., |(path, task)| predicate(path, task)).collect();
        for (path, task) in matching_tasks {
            if let Some(recovery_action) = self.runtime.block_on(task)? {
                recovery_action()
                    .map_err(|cause| io::Error::new(cause.kind(), format!("closing {}: {cause}", path.display())))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    fn create_closer() -> Arc<BackgroundCloser> {
        BackgroundCloser::new(Box::leak(Box::new(tokio::runtime::Runtime::new().unwrap())).handle().clone())
    }

    #[test]
    fn recovery_actions_all_run_and_do_not_accumulate() {
        let (closer, recovery_count) = (create_closer(), Arc::new(AtomicUsize::new(0)));
        for part in 0..500 {
            let counter = recovery_count.clone();
            let recovery_action = move || {
                counter.fetch_add(1, SeqCst);
                Ok(())
            };
            closer.start(format!("/out/part-{part}"), move || Some(Box::new(recovery_action))).unwrap();
        }
        assert!(recovery_count.load(SeqCst) > 250);
        closer.finish("/out").unwrap();
        assert_eq!(recovery_count.load(SeqCst), 500);
    }

    /// Returns a closer in which the close of `/bad/part` has finished and its recovery will fail.
    fn create_closer_with_failure() -> Arc<BackgroundCloser> {
        let closer = create_closer();
        closer.start("/bad/part".into(), || Some(Box::new(|| Err(io::Error::other("no data node"))))).unwrap();
        while !lock(&closer.files)[0].1.is_finished() {
            std::thread::yield_now();
        }
        closer
    }

    #[test]
    fn failed_recovery_fails_only_its_own_directory() {
        let closer = create_closer_with_failure();
        closer.start("/good/part".into(), || None).unwrap();
        closer.finish("/good").unwrap();
        assert_eq!(closer.finish("/bad").unwrap_err().to_string(), "closing /bad/part: no data node");
    }

    #[test]
    fn recovery_error_contains_path_of_failed_file() {
        let error = create_closer_with_failure().start("/bad/next".into(), || None).unwrap_err();
        assert_eq!(error.to_string(), "closing /bad/part: no data node");
    }
}
