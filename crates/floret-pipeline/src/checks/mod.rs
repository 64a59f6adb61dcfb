//! The lines of `floret doctor`.

mod hearing;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::hearing::{Findings, Hearing};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Ok,
    /// Advice, or something that was not checked.
    Note,
    /// It works, but less well than it could.
    Warn,
    Fail,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    pub verdict: Verdict,
    pub subject: String,
    /// What was found and, unless all is well, what to do.
    pub finding: String,
}

impl Verdict {
    pub fn on(self, subject: impl ToString, finding: impl ToString) -> Check {
        Check { verdict: self, subject: subject.to_string(), finding: finding.to_string() }
    }
}

impl Check {
    /// Floret's errors carry their own remedies.
    pub fn of(subject: &str, outcome: anyhow::Result<String>) -> Self {
        match outcome {
            Ok(finding) => Verdict::Ok.on(subject, finding),
            Err(error) => Verdict::Fail.on(subject, format!("{error:#}")),
        }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:<5} {:<12} {}", self.verdict, self.subject, self.finding)
    }
}
