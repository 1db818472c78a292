//! What several programs of the course share. The programs themselves are in `src/bin`.

pub mod decimal;
pub mod graph;
pub mod shop;
pub mod table;
