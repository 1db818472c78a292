//! A Windows job object: a child process and its descendants.

use std::{
    io, mem,
    process::{Command, ExitStatus},
    thread,
    time::{Duration, Instant},
};

use process_wrap::std::{ChildWrapper, CommandWrap, CreationFlags, JobObject, KillOnDrop};
use windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP;

use super::Pipes;

/// How long to wait for killed processes to exit.
const KILL_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct ProcessGroup {
    /// Its `wait` and `try_wait` cover every process in the job. Those of `inner_mut` cover only the leader.
    job: Box<dyn ChildWrapper>,
}

impl ProcessGroup {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let mut wrapped_command = CommandWrap::from(mem::replace(command, Command::new("")));
        // In its own process group, the child does not receive the console's Ctrl-C, which would be reported as its
        // failure. With `KillOnDrop`, Windows terminates the job when its handle closes: on any exit of this process.
        let result =
            wrapped_command.wrap(CreationFlags(CREATE_NEW_PROCESS_GROUP)).wrap(KillOnDrop).wrap(JobObject).spawn();
        *command = wrapped_command.into_command();
        Ok(Self { job: result? })
    }

    pub fn id(&self) -> u32 {
        self.job.id()
    }

    pub fn take_pipes(&mut self) -> Pipes {
        (self.job.stdin().take(), self.job.stdout().take(), self.job.stderr().take())
    }

    /// Kills the processes and waits for them, since their working directory cannot be removed until they have exited.
    pub fn kill(&mut self) {
        let _ = self.job.start_kill();
        let start = Instant::now();
        while matches!(self.job.try_wait(), Ok(None)) && start.elapsed() < KILL_TIMEOUT {
            thread::sleep(Duration::from_millis(1));
        }
    }

    pub fn peek_status(&mut self) -> io::Result<Option<ExitStatus>> {
        self.job.inner_mut().try_wait()
    }

    pub fn reap_leader(&mut self) {
        let _ = self.job.inner_mut().wait();
    }
}
