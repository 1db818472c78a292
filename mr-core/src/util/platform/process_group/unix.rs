//! A Unix process group: a child process and its descendants.
//!
//! `process-wrap` reaps the leader when it polls the status, after which the group's id could be reused.

use std::{
    io,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Child, Command, ExitStatus},
};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use super::Pipes;

pub(super) struct ProcessGroup {
    leader: Child,
}

impl ProcessGroup {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        Ok(Self { leader: command.process_group(0).spawn()? })
    }

    pub fn id(&self) -> u32 {
        self.leader.id()
    }

    pub fn take_pipes(&mut self) -> Pipes {
        (self.leader.stdin.take(), self.leader.stdout.take(), self.leader.stderr.take())
    }

    pub fn kill(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.leader), Signal::KILL);
        // The child may have left its group.
        let _ = self.leader.kill();
    }

    /// Returns the leader's exit status without reaping it.
    pub fn peek_status(&mut self) -> io::Result<Option<ExitStatus>> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT | WaitIdOptions::NOHANG;
        let Some(wait_status) = waitid(WaitId::Pid(Pid::from_child(&self.leader)), options)? else { return Ok(None) };
        // In a raw `wait` status, the low byte is the signal and the next byte is the exit code.
        Ok(wait_status
            .exit_status()
            .map(|status| status << 8)
            .or(wait_status.terminating_signal())
            .map(ExitStatus::from_raw))
    }

    pub fn reap_leader(&mut self) {
        let _ = self.leader.wait();
    }
}
