//! Follows a kind of object without keeping the objects, so that a caller can keep only what it needs.

use std::collections::HashMap;
use std::convert::Infallible;
use std::fmt::Debug;

use futures::{Stream, TryStreamExt};
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, ListParams, Preconditions, WatchEvent, WatchParams,
};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;

use super::list_watch::{WatchError, WatchSource, list_and_watch};
use super::{CallError, timed};
use crate::model::Uid;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectId {
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    pub name: String,
    pub uid: Uid,
}

impl ObjectId {
    /// Options for a deletion that fails if another object now has this name.
    pub fn only_this(&self) -> DeleteParams {
        let uid = Some(self.uid.to_string());
        DeleteParams::default().preconditions(Preconditions { uid, resource_version: None })
    }

    pub fn of(object: &impl Resource) -> Self {
        Self {
            namespace: object.namespace().unwrap_or_default(),
            name: object.name_any(),
            uid: object.uid().unwrap_or_default().into(),
        }
    }
}

pub enum Delta<K> {
    /// The object as it is now, or `None` if it is gone. If another object has taken its name, the
    /// old one is reported as gone first.
    Object(ObjectId, Option<K>),
    /// Every object has now been reported.
    Listed,
    /// What has been reported may be out of date until the next `Listed`. With no error, the watch
    /// has merely expired.
    Unlisted(Option<CallError>),
}

impl<K> Delta<K> {
    pub fn map<T>(self, view: impl FnOnce(K) -> T) -> Delta<T> {
        match self {
            Self::Object(id, object) => Delta::Object(id, object.map(view)),
            Self::Listed => Delta::Listed,
            Self::Unlisted(error) => Delta::Unlisted(error),
        }
    }
}

/// A kind in all namespaces, untyped, so that a malformed object cannot stall the rest.
pub fn untyped<K: Resource<DynamicType = ()>>(client: &Client) -> Api<DynamicObject> {
    Api::all_with(client.clone(), &ApiResource::erase::<K>(&()))
}

/// A kind that is not installed has no objects.
pub async fn watch_deltas<K>(
    api: Api<K>,
    fields: Option<String>,
    on_delta: impl FnMut(Delta<K>),
) -> Infallible
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let deltas = Deltas { api, on_delta, known: HashMap::new(), list: 0, is_missing: false };
    // Boxed: a dozen watches side by side would overflow a caller's stack.
    Box::pin(list_and_watch(deltas, fields)).await
}

struct Deltas<K, F> {
    api: Api<K>,
    on_delta: F,
    /// By namespace and name: the UID, and the last list that held it.
    known: HashMap<(String, String), (Uid, u64)>,
    list: u64,
    /// The kind is not installed, which was reported as an empty list.
    is_missing: bool,
}

impl<K, F> WatchSource for Deltas<K, F>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    F: FnMut(Delta<K>),
{
    type Event = WatchEvent<K>;

    async fn list(&mut self, mut params: ListParams) -> Result<String, WatchError> {
        self.list += 1;
        loop {
            let page = timed(self.api.list(&params)).await?;
            if std::mem::take(&mut self.is_missing) {
                (self.on_delta)(Delta::Unlisted(None));
            }
            page.items.into_iter().for_each(|object| self.put(object));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                self.end_list();
                return Ok(page.metadata.resource_version.unwrap_or_default());
            }
        }
    }

    fn watch(
        &self,
        params: WatchParams,
        version: String,
    ) -> impl Future<
        Output = Result<
            impl Stream<Item = Result<Self::Event, WatchError>> + use<K, F>,
            WatchError,
        >,
    > + use<K, F> {
        let api = self.api.clone();
        async move {
            Ok(timed(api.watch(&params, &version)).await?.map_err(|error| match error {
                kube::Error::SerdeError(_) => WatchError::Unreadable(error.into()),
                _ => WatchError::Call(error.into()),
            }))
        }
    }

    fn apply(&mut self, event: WatchEvent<K>) -> Result<String, WatchError> {
        let (object, is_gone) = match event {
            WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, false),
            WatchEvent::Deleted(object) => (object, true),
            WatchEvent::Bookmark(bookmark) => return Ok(bookmark.metadata.resource_version),
            WatchEvent::Error(status) => return Err(CallError::Refused(status).into()),
        };
        let version = object.resource_version().unwrap_or_default();
        if is_gone {
            let id = ObjectId::of(&object);
            self.known.remove(&(id.namespace.clone(), id.name.clone()));
            (self.on_delta)(Delta::Object(id, None));
        } else {
            self.put(object);
        }
        Ok(version)
    }

    fn became_stale(&mut self, error: Option<CallError>) {
        if error.as_ref().and_then(CallError::code) == Some(404) {
            (self.list, self.is_missing) = (self.list + 1, true);
            self.end_list();
        } else {
            (self.on_delta)(Delta::Unlisted(error));
        }
    }

    fn resumed(&mut self) {
        (self.on_delta)(Delta::Listed);
    }
}

impl<K: Resource, F: FnMut(Delta<K>)> Deltas<K, F> {
    fn put(&mut self, object: K) {
        let id = ObjectId::of(&object);
        let earlier =
            self.known.insert((id.namespace.clone(), id.name.clone()), (id.uid.clone(), self.list));
        if let Some((uid, _)) = earlier.filter(|(uid, _)| *uid != id.uid) {
            (self.on_delta)(Delta::Object(ObjectId { uid, ..id.clone() }, None));
        }
        (self.on_delta)(Delta::Object(id, Some(object)));
    }

    fn end_list(&mut self) {
        for ((namespace, name), (uid, _)) in
            self.known.extract_if(|_, (_, list)| *list != self.list)
        {
            (self.on_delta)(Delta::Object(ObjectId { namespace, name, uid }, None));
        }
        (self.on_delta)(Delta::Listed);
    }
}
