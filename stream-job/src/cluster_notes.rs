//! Compatibility warnings about usage that works here, but fails or behaves differently on Hadoop.

/// The notes are logged after the job has succeeded. They never explain a failure here, and would obscure its cause.
#[derive(Default)]
pub struct ClusterNotes(Vec<String>);

impl ClusterNotes {
    /// Adds `note`, unless it is a duplicate.
    pub fn add(&mut self, note: String) {
        if !self.0.contains(&note) {
            self.0.push(note);
        }
    }

    pub fn log_notes(self) {
        self.0.iter().for_each(|note| log::warn!("{note}"));
    }
}
