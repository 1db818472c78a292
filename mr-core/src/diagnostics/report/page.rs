//! The report's one HTML file: its style, its script, and the JSON of each job that the command ran.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::{flow_diagram::FlowDiagram, job_json::serialize_job};
use crate::diagnostics::recorder::{excerpt, recording::Recording};

const DATA_START: &str = "<script type=\"application/json\" id=\"data\">";

/// For an iterated job, the page retains this many initial rounds, and the last round.
const RETAINED_INITIAL_ROUNDS: usize = 2;

pub(crate) struct Page {
    title: String,
    command: String,
    start_time: SystemTime,
    jobs: Vec<Value>,
    /// Those of the last two jobs, whose output the next may read.
    recent_links: Vec<JobLinks>,
}

/// How a job's output derives from that of an earlier job on the page.
struct JobLinks {
    step: usize,
    source: Option<usize>,
    /// For each displayed output line, the indexes of lines of `source`.
    line_sources: Vec<Vec<usize>>,
}

impl Page {
    /// Creates the page for a run that starts now.
    pub fn new(title: &str, command: &str) -> Self {
        let title = excerpt::format_text(title.as_bytes());
        Self {
            title,
            command: command.into(),
            start_time: SystemTime::now(),
            jobs: Vec::new(),
            recent_links: Vec::new(),
        }
    }

    /// `step` is the job's number in its chain, and `round` its consecutive iteration number. Both are 1-based.
    pub fn add_job(&mut self, recording: &Recording, step: usize, round: usize) {
        let (mut flow, mut source) = (FlowDiagram::new(recording), recording.previous.map(|previous| previous.step));
        if round > RETAINED_INITIAL_ROUNDS + 1 {
            self.jobs.pop();
        }
        if let Some(links) = self.recent_links.iter().find(|links| Some(links.step) == source)
            && !self.jobs.iter().any(|job| job["step"] == links.step)
        {
            flow.bypass_previous_job(&links.line_sources);
            source = links.source;
        }
        self.recent_links.retain(|links| links.step + 1 == step);
        self.recent_links.push(JobLinks { step, source, line_sources: flow.compute_line_sources() });
        self.jobs.push(serialize_job(recording, &flow, step, source));
    }

    /// Adds the jobs from a report that another process wrote. Returns `None` if `html` is not a report.
    pub fn add_jobs_from_html(&mut self, html: &str) -> Option<()> {
        let (data, _) = html.split_once(DATA_START)?.1.split_once("</script>")?;
        let data: Value = serde_json::from_str(data).ok()?;
        self.jobs.extend_from_slice(data.get("jobs")?.as_array()?);
        Some(())
    }

    pub fn to_html(&self) -> String {
        let start_time = self.start_time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let data = json!({ "title": self.title, "command": self.command, "started": start_time, "jobs": self.jobs });
        // Escaping `<` prevents the data from closing the script element.
        let data = format!("{DATA_START}{}</script>", data.to_string().replace('<', "\\u003c"));
        let script = concat!(
            include_str!("page/words.js"),
            include_str!("page/elements.js"),
            include_str!("page/flow.js"),
            include_str!("page/panels.js"),
            include_str!("page/player.js"),
        );
        format!(include_str!("page/page.html"), style = include_str!("page/style.css"), script = script, data = data)
    }
}
