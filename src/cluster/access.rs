//! Asks the API server whose token something is, and what they may do.

use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec, UserInfo};
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec, SubjectAccessReview,
    SubjectAccessReviewSpec,
};
use kube::api::PostParams;
use kube::{Api, Client};

use super::{CallError, timed};

/// `None` unless the token is valid and was issued for `audience`.
pub async fn review_token(
    client: &Client,
    token: String,
    audience: &str,
) -> Result<Option<UserInfo>, CallError> {
    let spec = TokenReviewSpec { audiences: Some(vec![audience.into()]), token: Some(token) };
    let review = TokenReview { spec, ..TokenReview::default() };
    let review = timed(Api::all(client.clone()).create(&PostParams::default(), &review)).await?;
    Ok(review.status.and_then(|status| {
        // An authenticator that knows nothing of audiences answers without one.
        let meant_for_us = status.audiences?.iter().any(|its| its == audience);
        status.user.filter(|_| meant_for_us && status.authenticated == Some(true))
    }))
}

pub async fn is_allowed(
    client: &Client,
    user: UserInfo,
    action: ResourceAttributes,
) -> Result<bool, CallError> {
    let spec = SubjectAccessReviewSpec {
        user: user.username,
        uid: user.uid,
        groups: user.groups,
        extra: user.extra,
        resource_attributes: Some(action),
        non_resource_attributes: None,
    };
    let review = SubjectAccessReview { spec, ..SubjectAccessReview::default() };
    let review = timed(Api::all(client.clone()).create(&PostParams::default(), &review)).await?;
    Ok(review.status.is_some_and(|status| status.allowed))
}

/// Whether the user of this client may do that.
pub async fn am_i_allowed(client: &Client, action: ResourceAttributes) -> Result<bool, CallError> {
    let spec =
        SelfSubjectAccessReviewSpec { resource_attributes: Some(action), ..Default::default() };
    let review = SelfSubjectAccessReview { spec, ..SelfSubjectAccessReview::default() };
    let review = timed(Api::all(client.clone()).create(&PostParams::default(), &review)).await?;
    Ok(review.status.is_some_and(|status| status.allowed))
}
