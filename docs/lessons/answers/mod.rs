//! An answer to each lesson's exercise. The project's tests run them, so each exercise is known to be solvable.

mod best_two;
mod busy_pages;
mod cleaning;
mod frequencies;
mod mean;
mod outliers;
mod pairs;
mod ranks;
mod temperatures;
mod unsold;
mod visitors;
mod word_lengths;
