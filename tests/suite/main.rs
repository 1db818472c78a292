//! The jobs as a user runs them. The ignored tests need Java, root, or tools such as strace, xz and bindfs.

mod generate;
mod own_jobs;
mod reference;

// These check the sources and the manual, with a compiler that an emulated system lacks.
#[cfg(not(feature = "emulated"))]
mod compiler_messages;
#[cfg(not(feature = "emulated"))]
mod docs;
#[cfg(not(feature = "emulated"))]
mod features;
#[cfg(not(feature = "emulated"))]
mod layering;
#[cfg(not(feature = "emulated"))]
mod lesson_docs;

mod block_mappers;
mod borrowing;
mod chains;
mod changing_input;
mod check;
#[cfg(unix)]
mod check_diagnosis;
mod check_grading;
mod compression;
mod configurable;
mod control_bytes;
mod course;
mod csv;
mod data_protection;
mod emulated_hdfs;
mod faults;
mod file_kinds;
mod file_systems;
mod formats;
mod fs_shell;
mod hadoop;
mod hadoop_habits;
mod injected;
mod input;
mod input_edge_cases;
mod java_faults;
mod launcher;
// Its scripts need a Unix shell. The tests of `launcher` run on every system.
#[cfg(unix)]
mod launcher_scripts;
mod library;
mod library_edge_cases;
mod library_faults;
mod life_cycle;
mod listing;
mod multiple_outputs;
mod output;
mod own_text;
mod process;
mod properties;
mod record_formats;
mod report;
mod report_properties;
mod result_files;
mod samples;
mod shuffle_paths;
mod site_files;
// Its scripts need a Unix shell and its tools. Those of `stream_job_python` run on every system.
#[cfg(unix)]
mod stream_job;
mod stream_job_python;
#[cfg(unix)]
mod stream_job_runtime;
#[cfg(unix)]
mod stream_job_settings;
mod systems;
mod tasks;
mod trace;
mod typed_chains;
mod typed_errors;
mod words;
mod work_done;
