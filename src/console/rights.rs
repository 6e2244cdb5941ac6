//! What the user may do, asked of the API server before the page offers it.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::authorization::v1::ResourceAttributes;
use kube::Client;
use tokio::time::sleep;

use super::age::ReadTime;
use super::lock;
use crate::cluster::am_i_allowed;

const GOOD_FOR: Duration = Duration::from_secs(10);
/// With many questions each is asked less often, which keeps them to 20 a second.
const SPACING: Duration = Duration::from_millis(50);
const FORGOTTEN_AFTER: Duration = Duration::from_secs(30);
const TICK: Duration = Duration::from_millis(100);
const ASKED_AT_ONCE: usize = 16;
const BATCH: usize = 128;
pub const BAILIFF: &str = "bailiff.dev";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Permission {
    verb: &'static str,
    group: &'static str,
    /// With its subresource, as in a Role.
    resource: &'static str,
    /// `None` is every namespace.
    namespace: Option<String>,
    name: Option<String>,
}

impl Permission {
    pub fn new(verb: &'static str, group: &'static str, resource: &'static str) -> Self {
        Self { verb, group, resource, namespace: None, name: None }
    }

    pub fn within(self, namespace: Option<&str>) -> Self {
        Self { namespace: namespace.map(Into::into), ..self }
    }

    fn named(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    fn attributes(&self) -> ResourceAttributes {
        let mut parts = self.resource.split('/').map(String::from);
        ResourceAttributes {
            verb: Some(self.verb.into()),
            group: Some(self.group.into()),
            resource: parts.next(),
            subresource: parts.next(),
            namespace: self.namespace.clone(),
            name: self.name.clone(),
            ..ResourceAttributes::default()
        }
    }
}

struct AccessReview {
    wanted: ReadTime,
    asked: Option<ReadTime>,
    allowed: Option<bool>,
}

/// Cached access reviews. Each is repeated for as long as the page keeps asking about it.
#[derive(Default)]
pub struct Rights(Mutex<BTreeMap<Permission, AccessReview>>);

/// Why an action is off, as a sentence; or `None` if it is allowed.
pub type WhyForbidden = Option<String>;

fn refusal(allowed: Option<bool>, why: impl FnOnce() -> String) -> WhyForbidden {
    match allowed {
        Some(true) => None,
        Some(false) => Some(why()),
        None => Some("Your rights are being checked.".into()),
    }
}

impl Rights {
    /// `None` until the API server has answered.
    pub fn allow(&self, permission: Permission) -> Option<bool> {
        let (mut all, wanted) = (lock(&self.0), ReadTime::now());
        let review =
            all.entry(permission).or_insert(AccessReview { wanted, asked: None, allowed: None });
        review.wanted = wanted;
        review.allowed
    }

    /// Like `allow`, but a Role that lists the object's name is enough.
    fn allow_for(&self, permission: Permission, name: &str) -> Option<bool> {
        Some(self.allow(permission.clone())? || self.allow(permission.named(name))?)
    }

    fn all(answers: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
        // Collected first, so that every question is asked at once.
        Vec::from_iter(answers).into_iter().try_fold(true, |all, one| Some(all & one?))
    }

    pub fn may_ask_agents(&self, namespace: &str) -> Option<bool> {
        let may = |verb, resource| {
            self.allow(Permission::new(verb, "", resource).within(Some(namespace)))
        };
        let forward = Self::all(["get", "create"].map(|verb| may(verb, "pods/portforward")));
        Some(may("get", "pods/proxy")? || forward?)
    }

    pub fn to_decide(&self, namespace: &str, name: &str) -> WhyForbidden {
        let needs = [("get", "evictionsuggestions"), ("patch", "evictionsuggestions/status")];
        let may = |(verb, resource)| {
            self.allow_for(Permission::new(verb, BAILIFF, resource).within(Some(namespace)), name)
        };
        refusal(Self::all(needs.map(may)), || {
            format!(
                "You may not approve or deny in {namespace}. That needs the role bailiff-approver."
            )
        })
    }

    pub fn to_start_drain(&self) -> WhyForbidden {
        let may = self.allow(Permission::new("create", BAILIFF, "nodemaintenances"));
        let lack = || {
            "You may not drain a node. That needs a role with create on nodemaintenances.".into()
        };
        let preview = self.to_preview();
        refusal(may, lack).or(preview)
    }

    pub fn to_change_drain(&self, name: &str) -> WhyForbidden {
        let may = |verb| self.allow_for(Permission::new(verb, BAILIFF, "nodemaintenances"), name);
        let lack = || {
            "You may not change a drain. That needs a role with get and update on nodemaintenances."
                .into()
        };
        refusal(Self::all(["get", "update"].map(may)), lack).or_else(|| self.to_preview())
    }

    pub fn to_end_drain(&self, name: &str) -> WhyForbidden {
        refusal(
            self.allow_for(Permission::new("delete", BAILIFF, "nodemaintenances"), name),
            || {
                "You may not end a maintenance. That needs a role with delete on nodemaintenances."
                    .into()
            },
        )
    }

    fn to_preview(&self) -> WhyForbidden {
        let kinds = [
            ("", "pods"),
            ("", "nodes"),
            ("", "namespaces"),
            ("policy", "poddisruptionbudgets"),
            ("apps", "daemonsets"),
            (BAILIFF, "nodemaintenances"),
        ];
        let answers = kinds.map(|(group, resource)| {
            let may = |verb| self.allow(Permission::new(verb, group, resource));
            (resource, Self::all(["list", "watch"].map(may)))
        });
        refusal(Self::all(answers.map(|(_, may)| may)), || {
            let lacking = answers.iter().filter(|(_, may)| *may == Some(false)).map(|it| it.0);
            let lacking = lacking.collect::<Vec<_>>().join(", ");
            format!(
                "You may not preview a drain. That needs a role with list and watch on {lacking}, in all namespaces."
            )
        })
    }

    pub async fn follow(&self, client: &Client) -> Infallible {
        let ask = async |permission: Permission| {
            let asked = ReadTime::now();
            let allowed = match am_i_allowed(client, permission.attributes()).await {
                Ok(allowed) => Some(allowed),
                // Where the question itself is forbidden, only trying can tell.
                Err(error) => (error.code() == Some(403)).then_some(true),
            };
            if let Some(review) = lock(&self.0).get_mut(&permission) {
                (review.asked, review.allowed) = (Some(asked), allowed.or(review.allowed));
            }
        };
        loop {
            futures::stream::iter(self.due()).for_each_concurrent(ASKED_AT_ONCE, ask).await;
            sleep(TICK).await;
        }
    }

    fn due(&self) -> Vec<Permission> {
        let mut all = lock(&self.0);
        all.retain(|_, review| review.wanted.age() < FORGOTTEN_AFTER);
        let good_for = GOOD_FOR.max(SPACING * u32::try_from(all.len()).unwrap_or(u32::MAX));
        let is_due = |it: &AccessReview| {
            let rest = if it.allowed.is_some() { good_for } else { TICK * 10 };
            it.asked.is_none_or(|asked| asked.age() >= rest)
        };
        let mut due: Vec<_> =
            all.iter().filter(|(_, it)| is_due(it)).map(|(permission, _)| permission).collect();
        // The search of thousands of namespaces must not hold up a button.
        due.sort_by_key(|permission| permission.verb == "list" && permission.namespace.is_some());
        due.into_iter().take(BATCH).cloned().collect()
    }
}
