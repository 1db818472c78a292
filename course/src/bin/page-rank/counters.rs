//! The counters that one job leaves for the next.

pub const GROUP: &str = "PageRank";

pub const PAGES: &str = "Pages";
/// The sum of the ranks of the pages that have links.
pub const LINKED_RANK: &str = "Rank of pages with links (in 1e-18)";
/// The number of pages whose rank has not converged.
pub const MOVED_PAGES: &str = "Pages that moved";

/// A counter is an integer, so it holds a rank in fixed point. The sum of all ranks is 1, which fits in a `u64`.
const FIXED_POINT_SCALE: f64 = 1e18;

pub fn from_rank(rank: f64) -> u64 {
    (rank * FIXED_POINT_SCALE).round() as u64
}

pub fn to_rank(fixed_point_rank: u64) -> f64 {
    fixed_point_rank as f64 / FIXED_POINT_SCALE
}
