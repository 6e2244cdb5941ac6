//! Keeps a small set of objects up to date.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fmt::Debug;

use kube::{Api, Resource};
use serde::de::DeserializeOwned;

use super::{CallError, Delta, watch_deltas};

/// By name.
pub type Objects<K> = BTreeMap<String, K>;

pub enum WatchUpdate<'a, K> {
    Changed(&'a Objects<K>),
    /// The watch goes on; what is known may be out of date.
    Failed(CallError),
}

/// Watches cluster-scoped objects, all of them or the one named. A kind that is not installed has none.
///
/// Watch custom resources as `DynamicObject`, so that a malformed one cannot stall the rest.
pub async fn watch_objects<K>(
    api: Api<K>,
    name: Option<&str>,
    mut on_update: impl FnMut(WatchUpdate<K>),
) -> Infallible
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let (mut objects, mut complete) = (Objects::new(), false);
    watch_deltas(api, name.map(|name| format!("metadata.name={name}")), |delta| {
        match delta {
            Delta::Object(id, Some(object)) => {
                objects.insert(id.name, object);
            }
            Delta::Object(id, None) => drop(objects.remove(&id.name)),
            Delta::Listed => complete = true,
            Delta::Unlisted(error) => {
                complete = false;
                error.into_iter().for_each(|error| on_update(WatchUpdate::Failed(error)));
            }
        }
        if complete {
            on_update(WatchUpdate::Changed(&objects));
        }
    })
    .await
}
