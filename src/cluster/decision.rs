//! Approves or denies a suggestion in a person's name.

use kube::Client;
use serde_json::json;

use super::{CallError, Suggestion, retry_on_conflict, suggestions_in, timed};
use crate::api::{Decision, Phase};

#[derive(Debug, thiserror::Error)]
pub enum DecisionError {
    #[error(transparent)]
    Call(#[from] CallError),
    #[error("it is already {0:?}{by}", by = .1.as_ref().map(|user| format!(" by {user}")).unwrap_or_default())]
    Decided(Decision, Option<String>),
    #[error("it has ended as {0:?}: {1}")]
    Ended(Phase, String),
    #[error("it was withdrawn")]
    Withdrawn,
    #[error("another suggestion has taken its name")]
    Replaced,
}

pub struct UserDecision<'a> {
    pub decision: Decision,
    pub user: &'a str,
    pub reason: Option<&'a str>,
}

impl UserDecision<'_> {
    /// Writes the decision. With `uid`, it fails if another suggestion now has that name.
    pub async fn write(
        &self,
        client: &Client,
        namespace: &str,
        name: &str,
        uid: Option<&str>,
    ) -> Result<Suggestion, DecisionError> {
        let fields = json!({"decision": self.decision, "decidedBy": self.user, "decisionReason": self.reason});
        retry_on_conflict(|| async {
            let suggestion =
                Suggestion::from(&timed(suggestions_in(client, namespace).get(name)).await?);
            if uid.is_some_and(|uid| *suggestion.id.uid != *uid) {
                Ok(Err(DecisionError::Replaced))
            } else if suggestion.status.decision == Some(self.decision) {
                Ok(Ok(suggestion))
            } else if let Err(too_late) = suggestion.check_undecided() {
                Ok(Err(too_late))
            } else {
                suggestion.patch_status(client, "bailiff", fields.clone()).await.map(Ok)
            }
        })
        .await?
    }
}

impl Suggestion {
    pub fn check_undecided(&self) -> Result<(), DecisionError> {
        let status = &self.status;
        match status.decision {
            Some(decision) => Err(DecisionError::Decided(decision, status.decided_by.clone())),
            None if status.phase != Phase::Pending => {
                Err(DecisionError::Ended(status.phase, status.message.clone().unwrap_or_default()))
            }
            None if self.spec.as_ref().is_ok_and(|spec| spec.withdrawn) => {
                Err(DecisionError::Withdrawn)
            }
            None => Ok(()),
        }
    }
}
