//! A mutex that workers acquire in ticket order.

use std::ops::{Deref, DerefMut};

use anyhow::{Result, ensure};

use super::sync::{
    Condvar, Mutex, MutexGuard,
    atomic::{AtomicBool, Ordering::SeqCst},
    lock, wait_while,
};
use crate::util::workers::Stopped;

pub(super) struct TicketLock<T> {
    /// The current ticket, and the value.
    state: Mutex<(u64, T)>,
    state_changed: Condvar,
    is_cancelled: AtomicBool,
}

/// Guard for one ticket. Dropping it without `release` blocks all later tickets until `cancel`.
pub(super) struct TicketGuard<'a, T> {
    state: MutexGuard<'a, (u64, T)>,
    state_changed: &'a Condvar,
}

impl<T> TicketLock<T> {
    pub fn new(value: T) -> Self {
        Self { state: Mutex::new((0, value)), state_changed: Condvar::new(), is_cancelled: AtomicBool::new(false) }
    }

    pub fn acquire(&self, ticket: u64) -> Result<TicketGuard<'_, T>> {
        let state =
            wait_while(&self.state_changed, lock(&self.state), |state| state.0 != ticket && !self.is_cancelled());
        ensure!(!self.is_cancelled(), Stopped);
        Ok(TicketGuard { state, state_changed: &self.state_changed })
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(SeqCst)
    }

    /// Sets the flag as [`Self::cancel`] does, but does not wait for the current guard or wake the waiters.
    pub fn mark_cancelled(&self) {
        self.is_cancelled.store(true, SeqCst);
    }

    /// Wakes every waiter with a `Stopped` error. Call it when a worker has failed and will never release its ticket.
    pub fn cancel(&self) {
        self.mark_cancelled();
        // Taking the mutex ensures that no waiter is between checking the flag and blocking.
        drop(lock(&self.state));
        self.state_changed.notify_all();
    }
}

impl<T> TicketGuard<'_, T> {
    pub fn release(mut self) {
        self.state.0 += 1;
        self.state_changed.notify_all();
    }
}

impl<T> Deref for TicketGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.state.1
    }
}

impl<T> DerefMut for TicketGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.state.1
    }
}
