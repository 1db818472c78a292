//! Clusters points of `x,y,…` around the initial centroids in `-files PATH#centroids`, and writes `index⇥x,y,…`.
//!
//! Each round assigns every point to its nearest centroid, and moves each centroid to the mean of its points. The
//! points are the input of every round. The centroids are a side file, which each round's output replaces.

use course::table::create_data_format;
use mr_core::{
    Arg, Chain, CompletedJob, CsvInputFormat, CsvRow, Job, MapContext, Mapper, ReduceContext, Reducer, Result,
    TaskContext, Values, Writable, about, ensure, value_parser,
};

const CENTROIDS: &str = "centroids";
const MAX_ITERATIONS: &str = "max-iterations";
const COUNTER_GROUP: &str = "K-means";
const MOVED_CENTROIDS: &str = "Centroids that moved";

/// A centroid has converged if it moves by at most this distance.
const TOLERANCE: f64 = 1e-9;

type Point = Vec<f64>;

/// Some points of one cluster. Sums and counts can be merged; averages cannot.
#[derive(Writable, Clone)]
struct PointSum {
    count: u64,
    coordinates: Point,
}

impl PointSum {
    fn new(dimension_count: usize) -> Self {
        PointSum { count: 0, coordinates: vec![0.0; dimension_count] }
    }

    fn add(&mut self, count: u64, coordinates: &[f64]) {
        self.count += count;
        for (sum, coordinate) in self.coordinates.iter_mut().zip(coordinates) {
            *sum += coordinate;
        }
    }
}

fn compute_squared_distance(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// Replaces the coordinates of `point` with those of `row`.
fn parse_point(row: CsvRow, point: &mut Point) -> Result<()> {
    point.clear();
    for column in 0..row.trim_end().len() {
        point.push(row.parse(column)?);
    }
    Ok(())
}

/// Returns the previous round's centroids, or in round 1 the initial ones.
fn read_centroids(context: &TaskContext) -> Result<Vec<Point>> {
    if let Some(mut records) = context.typed_side_file::<u64, Point>(CENTROIDS)? {
        // With several reducers, the records come from several part files.
        records.sort_by_key(|(index, _)| *index);
        return Ok(records.into_iter().map(|(_, centroid)| centroid).collect());
    }
    let mut centroids: Vec<Point> = Vec::new();
    let result = create_data_format().for_each_row(context.side_file(CENTROIDS)?, context.configuration(), |row| {
        let mut centroid = Point::new();
        parse_point(row, &mut centroid)?;
        let expected = centroids.first().unwrap_or(&centroid).len();
        ensure!(centroid.len() == expected, "expected {expected} coordinates, but found {}", centroid.len());
        centroids.push(centroid);
        Ok(())
    });
    result.map_err(|error| error.context("side file centroids"))?;
    ensure!(!centroids.is_empty(), "side file centroids contains no point");
    Ok(centroids)
}

/// Adds up a split's points itself, and writes one sum for each cluster. This is called in-mapper combining.
#[derive(Clone, Default)]
struct AssignMapper {
    centroids: Vec<Point>,
    sums: Vec<PointSum>,
    /// Reused for every row.
    point: Point,
}

impl Mapper for AssignMapper {
    type Input = CsvInputFormat;
    type Key = u64;
    type Value = PointSum;

    fn setup(&mut self, context: &mut MapContext<Self>) -> Result<()> {
        self.centroids = read_centroids(context)?;
        self.sums = vec![PointSum::new(self.centroids[0].len()); self.centroids.len()];
        Ok(())
    }

    fn map(&mut self, _offset: u64, row: CsvRow, _context: &mut MapContext<Self>) -> Result<()> {
        parse_point(row, &mut self.point)?;
        let expected = self.centroids[0].len();
        ensure!(self.point.len() == expected, "expected {expected} coordinates, but found {}", self.point.len());

        let mut nearest_index = 0;
        let mut min_distance = f64::INFINITY;
        for (index, centroid) in self.centroids.iter().enumerate() {
            let distance = compute_squared_distance(&self.point, centroid);
            // A tie goes to the lower index.
            if distance < min_distance {
                nearest_index = index;
                min_distance = distance;
            }
        }
        ensure!(min_distance.is_finite(), "the distance to the nearest centroid overflows f64");
        self.sums[nearest_index].add(1, &self.point);
        Ok(())
    }

    fn cleanup(&mut self, context: &mut MapContext<Self>) -> Result<()> {
        // An empty cluster is written too, so that the reducer keeps its centroid.
        for (index, sum) in self.sums.iter().enumerate() {
            context.write(index as u64, sum);
        }
        Ok(())
    }
}

#[derive(Clone, Default)]
struct MeanReducer {
    old_centroids: Vec<Point>,
}

impl Reducer for MeanReducer {
    type Key = u64;
    type Value = PointSum;

    fn setup(&mut self, context: &mut ReduceContext) -> Result<()> {
        self.old_centroids = read_centroids(context)?;
        Ok(())
    }

    fn reduce(&mut self, index: u64, sums: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        let old_centroid = &self.old_centroids[index as usize];
        let mut total = PointSum::new(old_centroid.len());
        for sum in sums {
            total.add(sum.count, &sum.coordinates);
        }
        let centroid: Point = match total.count {
            0 => old_centroid.clone(),
            count => total.coordinates.iter().map(|sum| sum / count as f64).collect(),
        };
        ensure!(centroid.iter().all(|mean| mean.is_finite()), "the sum of the coordinates overflows f64");

        let has_moved = compute_squared_distance(&centroid, old_centroid).sqrt() > TOLERANCE;
        context.increment(COUNTER_GROUP, MOVED_CENTROIDS, u64::from(has_moved));
        context.write_typed::<u64, Point>(index, centroid);
        Ok(())
    }
}

fn is_done(job: &CompletedJob) -> Result<bool> {
    let max_iterations: usize = job.configuration.require(MAX_ITERATIONS)?;
    Ok(job.counters.find(COUNTER_GROUP, MOVED_CENTROIDS) == 0 || job.round >= max_iterations)
}

#[rustfmt::skip]
fn chain() -> Chain {
    let max_iterations = Arg::new(MAX_ITERATIONS)
        .long(MAX_ITERATIONS)
        .value_name("N")
        .default_value("100")
        .value_parser(value_parser!(u32).range(1..))
        .help("Stop after this many rounds, even if a centroid still moves");

    let round = Job::with_format("round", create_data_format(), AssignMapper::default())
        .reducer(MeanReducer::default())
        .option(max_iterations)
        // A mapper with state runs on one core for each split, so small splits let every core work.
        .set("mapreduce.input.fileinputformat.split.maxsize", 2 << 20)
        .without_word_options();

    Chain::new(about!("Clusters points around the centroids in -files PATH#centroids"))
        .iterate_with_typed_side_file::<u64, Point>(round, CENTROIDS, is_done)
}

fn main() -> std::process::ExitCode {
    chain().wait_for_completion()
}

#[cfg(test)]
mod tests {
    use mr_core::testing::Driver;

    use super::*;

    fn create_driver(centroids: &str, points: &str) -> Driver<(), ()> {
        Driver::chain(chain()).side_file(CENTROIDS, centroids).input(points)
    }

    #[test]
    fn centroids_move_until_they_converge_or_reach_the_limit() {
        let driver = create_driver("0\n2", "0\n2\n10\n12");
        assert_eq!(driver.run(), ["0\t1.0", "1\t11.0"]);
        assert_eq!(driver.args(["--max-iterations", "1"]).run(), ["0\t0.0", "1\t8.0"]);
    }

    #[test]
    fn tie_selects_the_lower_index_and_an_empty_cluster_is_unchanged() {
        assert_eq!(create_driver("2,0\n0,0", "1,5").run(), ["0\t1.0,5.0", "1\t0.0,0.0"]);
    }

    #[test]
    fn invalid_points_are_rejected() {
        assert!(create_driver("0,0", "1,2,3").error().contains("expected 2 coordinates, but found 3"));
        assert!(create_driver("0,0\n1", "1,2").error().contains("centroids: line 2: expected 2 coordinates"));
        assert!(create_driver("", "1,2").error().contains("contains no point"));
        assert!(create_driver("0", "1\n#DIV/0!").error().contains("line 2"));
        assert!(create_driver("0", "NaN").error().contains("finite"));
        assert!(create_driver("0", "1e200").error().contains("overflows"));
    }
}
