//! The directories between the steps of a chain: temporary ones, or those of `--keep-intermediate`.

use std::{
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use mr_io::fs::{
    FsPath,
    uri::{STANDARD_STREAM, to_local_uri},
};

use crate::{
    job::{
        options::Options,
        settings::{Settings, ToolConfig},
    },
    output::TempDirectory,
    paths::job_file_names::is_hidden,
};

const STEP_PREFIX: &str = "step-";

/// The location of a step's output. Dropping it removes a temporary output.
#[derive(Default)]
pub(crate) struct StepOutput {
    pub uri: OsString,
    _directory: Option<TempDirectory>,
}

impl StepOutput {
    /// An output that is not removed.
    pub fn from_uri(uri: OsString) -> Self {
        Self { uri, _directory: None }
    }

    pub fn create_in_temp_directory(temp_dir: &Path) -> Result<Self> {
        let directory = TempDirectory::create_in(&FsPath::local(temp_dir))?;
        Ok(Self { uri: to_local_uri(&directory.path().join("step"))?, _directory: Some(directory) })
    }
}

/// Returns the URI of `--keep-intermediate`. A path without a scheme is local, regardless of `-fs`.
pub(crate) fn resolve_retained_directory(options: &Options) -> Result<Option<OsString>> {
    let Some(directory) = &options.keep_intermediate else { return Ok(None) };
    ensure!(!directory.is_empty() && directory != STANDARD_STREAM, "--keep-intermediate needs a directory");
    let convert_to_uri = |path: &OsStr| -> Result<OsString> {
        Ok(if path.to_string_lossy().contains("://") { path.to_owned() } else { to_local_uri(path.as_ref())? })
    };
    let (directory, output) = (convert_to_uri(directory)?, &options.output);
    ensure!(
        output == STANDARD_STREAM || !Path::new(&directory).starts_with(convert_to_uri(output)?),
        "--keep-intermediate needs a directory outside OUTPUT"
    );
    Ok(Some(directory))
}

pub(super) struct IntermediateStore {
    temp_dir: PathBuf,
    /// The URI and the path of `--keep-intermediate`.
    retained_directory: Option<(OsString, FsPath)>,
}

impl IntermediateStore {
    pub fn new(temp_dir: PathBuf, options: &Options) -> Result<Self> {
        let Some(uri) = resolve_retained_directory(options)? else {
            return Ok(Self { temp_dir, retained_directory: None });
        };
        let directory = ToolConfig::from_options(options)?.path_resolver.locate(&uri)?;
        // In an input directory, a kept step would become input of a later round.
        if directory.exists()? {
            for entry in directory.list()? {
                let name = entry?.name;
                ensure!(
                    is_hidden(&name) || name.as_encoded_bytes().starts_with(STEP_PREFIX.as_bytes()),
                    "--keep-intermediate needs a directory of its own, but {directory} contains {}",
                    name.display()
                );
            }
        }
        Ok(Self { temp_dir, retained_directory: Some((uri, directory)) })
    }

    /// Rejects an input or a side file in the kept directory. Another step's output could replace it.
    pub fn check_read_paths(&self, settings: &Settings) -> Result<()> {
        let Some((_, directory)) = &self.retained_directory else { return Ok(()) };
        let canonical_directory = directory.canonicalize()?.to_string();
        let (input_resolver, side_file_resolver) = (&settings.path_resolver, &settings.path_resolver.for_side_files());
        let inputs = settings.input.paths.iter().flatten().map(|path| (path, input_resolver));
        let side_files = settings.side_files.iter().map(|path| (path, side_file_resolver));
        for (path, resolver) in inputs.chain(side_files) {
            if path.is_empty() || path == STANDARD_STREAM {
                continue;
            }
            // The step that reads the path reports an invalid one.
            let Ok(located_path) = resolver.locate(path) else { continue };
            let Ok(canonical_path) = located_path.canonicalize() else { continue };
            ensure!(
                !Path::new(&canonical_path.to_string()).starts_with(&canonical_directory),
                "--keep-intermediate needs a directory of its own, but {directory} contains {}, which the chain reads",
                path.display()
            );
        }
        Ok(())
    }

    pub fn retained_directory_uri(&self) -> Option<OsString> {
        self.retained_directory.as_ref().map(|(uri, _)| uri.clone())
    }

    /// Chooses the output of the step with this 1-based `step_number`.
    pub fn create_output(&self, step_number: usize) -> Result<StepOutput> {
        let retained_uri = self.get_retained_uri(&format!("{STEP_PREFIX}{step_number}"));
        retained_uri
            .map_or_else(|| StepOutput::create_in_temp_directory(&self.temp_dir), |uri| Ok(StepOutput::from_uri(uri)))
    }

    /// Returns the URI for a readable copy of a step's typed records, if they are kept.
    pub fn get_text_copy_uri(&self, step_number: usize) -> Option<OsString> {
        self.get_retained_uri(&format!("{STEP_PREFIX}{step_number}-as-text"))
    }

    fn get_retained_uri(&self, name: &str) -> Option<OsString> {
        self.retained_directory
            .as_ref()
            .map(|(uri, _)| OsString::from_iter([uri.as_os_str(), OsStr::new("/"), OsStr::new(name)]))
    }

    /// Logs a warning if an earlier run has kept more steps than the `step_count` of this one.
    pub fn warn_about_stale_steps(&self, step_count: usize, writes_last_step: bool) {
        let Some((_, directory)) = &self.retained_directory else { return };
        let next_step = directory.join(format!("{STEP_PREFIX}{}", step_count + usize::from(writes_last_step)));
        if next_step.exists().unwrap_or(false) {
            log::warn!("{next_step} and any later steps are from an earlier run");
        }
    }
}
