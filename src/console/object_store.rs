//! One kind of object as the page shows it, with the time at which it was last known to be right.
//!
//! A watch on a dead connection looks like one on a quiet cluster. So each watch here asks the
//! server to end it after three seconds, and its end proves that all changes until then have come.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::pin::pin;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use futures::TryStreamExt;
use kube::api::{DynamicObject, ListParams, WatchEvent, WatchParams};
use kube::{Api, ResourceExt};
use serde::Serialize;
use tokio::time::{sleep, timeout};

use super::age::ReadTime;
use super::lock;
use crate::cluster::{CallError, timed};

/// A shorter watch gets no bookmark, and without those a selective one falls behind and expires.
const WATCH_SECONDS: u32 = 3;
const WATCH: Duration = Duration::from_secs(WATCH_SECONDS as u64);
const SILENCE: Duration = Duration::from_secs(6);
const RETRY: Duration = Duration::from_secs(1);
const RETRY_FORBIDDEN: Duration = Duration::from_secs(5);
const PAGE_SIZE: u32 = 250;

/// Where some of a store's objects come from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// All that there is. The others count only while this one is forbidden.
    Whole,
    /// `None` is every namespace.
    Fallback(Option<String>),
}

#[derive(Clone)]
pub struct ListQuery {
    pub api: Api<DynamicObject>,
    pub params: ListParams,
}

impl From<Api<DynamicObject>> for ListQuery {
    fn from(api: Api<DynamicObject>) -> Self {
        Self { api, params: ListParams::default() }
    }
}

/// By UID, each with the resourceVersion that it was made from.
type Views<T> = HashMap<String, (Option<String>, T)>;

struct ScopeObjects<T> {
    items: Views<T>,
    seen: Option<ReadTime>,
    error: Option<CallError>,
}

impl<T> ScopeObjects<T> {
    fn is_forbidden(&self) -> bool {
        self.error.as_ref().and_then(CallError::code) == Some(403)
    }
}

struct Scopes<T> {
    by_scope: BTreeMap<Scope, ScopeObjects<T>>,
    /// The namespaces that the user may read are still being looked for.
    is_searching: bool,
}

impl<T> Scopes<T> {
    fn is_restricted(&self) -> bool {
        self.by_scope.get(&Scope::Whole).is_some_and(ScopeObjects::is_forbidden)
    }

    fn in_use(&self) -> impl Iterator<Item = (&Scope, &ScopeObjects<T>)> {
        let is_restricted = self.is_restricted();
        (self.by_scope.iter()).filter(move |(scope, part)| {
            (**scope != Scope::Whole) == is_restricted && !part.is_forbidden()
        })
    }
}

/// How far a store can be trusted.
#[derive(Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StoreFreshness {
    pub loaded: bool,
    /// The age of the scope that was confirmed longest ago.
    pub age_ms: Option<u64>,
    pub error: Option<String>,
    /// The user may read none of it.
    pub forbidden: bool,
    /// The user may read only these.
    pub namespaces: Option<Vec<String>>,
}

pub struct ObjectStore<T> {
    parts: Mutex<Scopes<T>>,
    view: fn(&DynamicObject) -> Option<T>,
}

impl<T> ObjectStore<T> {
    pub fn new(view: fn(&DynamicObject) -> Option<T>) -> Self {
        Self { parts: Mutex::new(Scopes { by_scope: BTreeMap::new(), is_searching: false }), view }
    }

    fn parts(&self) -> MutexGuard<'_, Scopes<T>> {
        lock(&self.parts)
    }

    fn change<R>(&self, scope: &Scope, change: impl FnOnce(&mut ScopeObjects<T>) -> R) -> R {
        let empty = || ScopeObjects { items: HashMap::new(), seen: None, error: None };
        change(self.parts().by_scope.entry(scope.clone()).or_insert_with(empty))
    }

    /// In no order.
    pub fn read<R>(&self, read: impl FnOnce(Vec<&T>) -> R) -> R {
        let parts = self.parts();
        read(parts.in_use().flat_map(|(_, part)| part.items.values()).map(|it| &it.1).collect())
    }

    pub fn is_restricted(&self) -> bool {
        self.parts().is_restricted()
    }

    /// Forgets the fallbacks that are not among `scopes`, and awaits the new ones.
    pub fn set_fallbacks(&self, scopes: &[Scope], is_searching: bool) {
        scopes.iter().for_each(|scope| self.change(scope, |_| ()));
        let mut parts = self.parts();
        parts.by_scope.retain(|scope, _| *scope == Scope::Whole || scopes.contains(scope));
        parts.is_searching = is_searching;
    }

    pub fn freshness(&self) -> StoreFreshness {
        let parts = self.parts();
        let used: Vec<_> = parts.in_use().collect();
        let namespace = |(scope, _): &(&Scope, _)| match scope {
            Scope::Fallback(namespace) => namespace.clone(),
            Scope::Whole => None,
        };
        StoreFreshness {
            loaded: !used.is_empty() && used.iter().all(|(_, part)| part.seen.is_some()),
            age_ms: used.iter().filter_map(|(_, part)| part.seen).map(ReadTime::age_millis).max(),
            error: used.iter().find_map(|(_, part)| part.error.as_ref()).map(ToString::to_string),
            forbidden: parts.is_restricted() && used.is_empty() && !parts.is_searching,
            namespaces: used
                .iter()
                .map(namespace)
                .collect::<Option<_>>()
                .filter(|_| !used.is_empty()),
        }
    }

    pub async fn follow(&self, scope: Scope, query: ListQuery) -> Infallible {
        let mut version = None;
        loop {
            let Err(error) = self.advance(&scope, &query, &mut version).await else { continue };
            let code = error.code();
            // Without an answer the watch can go on from where it was.
            version.take_if(|_| code.is_some());
            self.change(&scope, |part| match code {
                Some(410) => {}
                Some(403) => {
                    *part = ScopeObjects { items: HashMap::new(), seen: None, error: Some(error) }
                }
                // Whether it is still forbidden is not known, and the fallbacks tell of the fault.
                _ if part.is_forbidden() => {}
                _ => part.error = Some(error),
            });
            sleep(if code == Some(403) { RETRY_FORBIDDEN } else { RETRY }).await;
        }
    }

    async fn advance(
        &self,
        scope: &Scope,
        query: &ListQuery,
        version: &mut Option<String>,
    ) -> Result<(), CallError> {
        let began = ReadTime::now();
        let Some(from) = version else {
            let (mut items, listed) = self.list(query).await?;
            self.change(scope, |part| {
                // A view may hold the time of the change, so one that has not changed is kept.
                for (uid, old) in part.items.drain() {
                    if let Some(new) = items.get_mut(&uid).filter(|new| new.0 == old.0) {
                        *new = old;
                    }
                }
                *part = ScopeObjects { items, seen: Some(began), error: None }
            });
            *version = Some(listed);
            return Ok(());
        };
        match self.watch(scope, query, from).await {
            // Someone who may list and not watch gets a list every few seconds, fewer if it is long.
            Err(error) if matches!(error.code(), Some(403 | 404)) => {
                let count = self.change(scope, |part| part.items.len());
                sleep(WATCH * u32::try_from(count / 500 + 1).unwrap_or(1)).await;
                *version = None;
            }
            Err(error) => return Err(error),
            // A connection that is cut also ends a watch without an error.
            Ok(()) if began.age() < WATCH => sleep(RETRY / 4).await,
            Ok(()) => {
                let seen = if began.age() < SILENCE { began.later_by(WATCH) } else { began };
                self.change(scope, |part| (part.seen, part.error) = (Some(seen), None));
            }
        }
        Ok(())
    }

    async fn list(&self, query: &ListQuery) -> Result<(Views<T>, String), CallError> {
        let (mut params, mut items) = (query.params.clone().limit(PAGE_SIZE), HashMap::new());
        loop {
            let page = timed(query.api.list(&params)).await?;
            let view = |it: &DynamicObject| Some((it.resource_version(), (self.view)(it)?));
            items.extend(page.iter().filter_map(|it| Some((it.uid()?, view(it)?))));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok((items, page.metadata.resource_version.unwrap_or_default()));
            }
        }
    }

    async fn watch(
        &self,
        scope: &Scope,
        query: &ListQuery,
        version: &mut String,
    ) -> Result<(), CallError> {
        let ListParams { label_selector, field_selector, .. } = query.params.clone();
        let params = WatchParams { label_selector, field_selector, ..WatchParams::default() };
        let (params, from) = (params.timeout(WATCH_SECONDS), version.clone());
        let silent = |_| CallError::Unreachable("the connection is silent".into());
        let opened = timeout(SILENCE, query.api.watch(&params, &from)).await.map_err(silent)?;
        let mut events = pin!(opened?);
        while let Some(event) = timeout(SILENCE, events.try_next()).await.map_err(silent)?? {
            let (view, object) = match event {
                WatchEvent::Added(it) | WatchEvent::Modified(it) => ((self.view)(&it), it),
                WatchEvent::Deleted(it) => (None, it),
                WatchEvent::Bookmark(it) => {
                    *version = it.metadata.resource_version;
                    continue;
                }
                WatchEvent::Error(status) => return Err(CallError::Refused(status)),
            };
            *version = object.resource_version().unwrap_or_default();
            let uid = object.uid().unwrap_or_default();
            self.change(scope, |part| match view {
                Some(view) => part.items.insert(uid, (object.resource_version(), view)),
                None => part.items.remove(&uid),
            });
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use k8s_openapi::api::coordination::v1::Lease;
    use kube::client::Body;
    use serde_json::json;

    use super::*;
    use crate::cluster::untyped;

    /// The view of the controller's Lease is the time at which it was made. Someone who may not
    /// watch it lists it again and again.
    #[tokio::test]
    async fn a_list_makes_a_new_view_only_of_an_object_that_has_changed() {
        static VIEWS: AtomicU32 = AtomicU32::new(0);
        let store = ObjectStore::new(|_| Some(VIEWS.fetch_add(1, Ordering::Relaxed)));
        let view_after_list = async |version: &str| {
            let lease = json!({"metadata": {"uid": "1", "resourceVersion": version}});
            let list = json!({"metadata": {}, "items": [lease]}).to_string().into_bytes();
            let server = tower::service_fn(move |_: http::Request<Body>| {
                std::future::ready(http::Response::builder().body(Body::from(list.clone())))
            });
            let query = untyped::<Lease>(&kube::Client::new(server, "default")).into();
            store.advance(&Scope::Whole, &query, &mut None).await.unwrap();
            store.read(|all| *all[0])
        };
        let first = view_after_list("7").await;
        assert_eq!(view_after_list("7").await, first);
        assert_ne!(view_after_list("8").await, first);
    }
}
