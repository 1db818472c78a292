//! Sorting and partitioning by parts of the key, which options such as `-k2,2nr` select.

mod comparator;
mod helper;

pub use self::{comparator::KeyFieldBasedComparator, helper::KeyFieldHelper};
