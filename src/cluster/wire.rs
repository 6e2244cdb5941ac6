//! Kubernetes' protobuf framing, and the few fields of its messages that bailiff reads.
//!
//! Free text is declared as bytes: the API server stores invalid UTF-8, and a pod must not be able to
//! hide by being undecodable.

use std::collections::BTreeMap;

use bytes::{Buf, Bytes, BytesMut};
use prost::Message;

const MAGIC: &[u8] = b"k8s\0";
/// Far above etcd's limit on one object.
const MAX_FRAME: usize = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum WireError {
    #[error("the reply is not Kubernetes protobuf")]
    NotProtobuf,
    #[error("a watch event of {0} bytes is past the limit of {MAX_FRAME}")]
    FrameTooLarge(usize),
    #[error("cannot decode the reply: {0}")]
    Malformed(#[from] prost::DecodeError),
}

/// The bare message inside a body.
pub fn open_envelope(body: &Bytes) -> Result<Bytes, WireError> {
    if !body.starts_with(MAGIC) {
        return Err(WireError::NotProtobuf);
    }
    Ok(MessageEnvelope::decode(body.slice(MAGIC.len()..))?.raw)
}

/// Takes the next whole event off the front of a watch's stream.
pub fn next_event(stream: &mut BytesMut) -> Result<Option<WatchEvent>, WireError> {
    let Some(length) = stream.first_chunk().map(|prefix| u32::from_be_bytes(*prefix) as usize)
    else {
        return Ok(None);
    };
    if length > MAX_FRAME {
        return Err(WireError::FrameTooLarge(length));
    }
    if stream.len() < 4 + length {
        return Ok(None);
    }
    stream.advance(4);
    Ok(Some(WatchEvent::decode(stream.split_to(length).freeze())?))
}

#[derive(Message)]
struct MessageEnvelope {
    #[prost(bytes = "bytes", tag = "2")]
    raw: Bytes,
}

#[derive(Message)]
pub struct WatchEvent {
    #[prost(string, tag = "1")]
    pub kind: String,
    #[prost(message, required, tag = "2")]
    pub object: RawExtension,
}

#[derive(Message)]
pub struct RawExtension {
    #[prost(bytes = "bytes", tag = "1")]
    pub raw: Bytes,
}

#[derive(Message)]
pub struct Status {
    #[prost(string, tag = "3")]
    pub message: String,
    #[prost(int32, tag = "6")]
    pub code: i32,
}

#[derive(Message)]
pub struct List {
    #[prost(message, required, tag = "1")]
    pub metadata: ListMeta,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub items: Vec<Bytes>,
}

#[derive(Message)]
pub struct ListMeta {
    #[prost(string, tag = "2")]
    pub resource_version: String,
    #[prost(string, tag = "3")]
    pub next_page: String,
}

#[derive(Message)]
pub struct PodMessage {
    #[prost(message, required, tag = "1")]
    pub metadata: ObjectMeta,
    #[prost(message, required, tag = "2")]
    pub spec: PodSpec,
    #[prost(message, required, tag = "3")]
    pub status: PodStatus,
}

#[derive(Message)]
pub struct ObjectMeta {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes = "vec", tag = "2")]
    pub generate_name: Vec<u8>,
    #[prost(string, tag = "3")]
    pub namespace: String,
    #[prost(string, tag = "5")]
    pub uid: String,
    #[prost(string, tag = "6")]
    pub resource_version: String,
    #[prost(message, optional, tag = "8")]
    pub creation_timestamp: Option<Time>,
    #[prost(message, optional, tag = "9")]
    pub deletion_timestamp: Option<Time>,
    #[prost(btree_map = "string, string", tag = "11")]
    pub labels: BTreeMap<String, String>,
    #[prost(btree_map = "string, bytes", tag = "12")]
    pub annotations: BTreeMap<String, Vec<u8>>,
    #[prost(message, repeated, tag = "13")]
    pub owner_references: Vec<OwnerReference>,
    #[prost(bytes = "vec", repeated, tag = "14")]
    pub finalizers: Vec<Vec<u8>>,
    #[prost(message, repeated, tag = "17")]
    pub managed_fields: Vec<ManagedFields>,
}

#[derive(Message)]
pub struct ManagedFields {
    #[prost(bytes = "vec", tag = "1")]
    pub manager: Vec<u8>,
    #[prost(bytes = "vec", tag = "8")]
    pub subresource: Vec<u8>,
}

#[derive(Message)]
pub struct OwnerReference {
    #[prost(bytes = "vec", tag = "1")]
    pub kind: Vec<u8>,
    #[prost(bytes = "vec", tag = "3")]
    pub name: Vec<u8>,
    #[prost(bytes = "vec", tag = "4")]
    pub uid: Vec<u8>,
    #[prost(bytes = "vec", tag = "5")]
    pub api_version: Vec<u8>,
    #[prost(bool, tag = "6")]
    pub controller: bool,
}

#[derive(Message)]
pub struct Time {
    #[prost(int64, tag = "1")]
    pub seconds: i64,
}

#[derive(Message)]
pub struct Volume {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, required, tag = "2")]
    pub source: VolumeSource,
}

#[derive(Message)]
pub struct VolumeSource {
    #[prost(message, optional, tag = "2")]
    pub empty_dir: Option<()>,
    #[prost(message, optional, tag = "10")]
    pub claim: Option<Claim>,
    #[prost(message, optional, tag = "29")]
    pub ephemeral: Option<()>,
}

#[derive(Message)]
pub struct Claim {
    #[prost(bytes = "vec", tag = "1")]
    pub name: Vec<u8>,
}

pub type ResourceList = BTreeMap<String, QuantityMessage>;

#[derive(Message, PartialEq)]
pub struct QuantityMessage {
    #[prost(string, tag = "1")]
    pub text: String,
}

#[derive(Message)]
pub struct Resources {
    #[prost(btree_map = "string, message", tag = "1")]
    pub limits: ResourceList,
    #[prost(btree_map = "string, message", tag = "2")]
    pub requests: ResourceList,
}

#[derive(Message)]
pub struct PodSpec {
    #[prost(message, repeated, tag = "1")]
    pub volumes: Vec<Volume>,
    #[prost(message, repeated, tag = "2")]
    pub containers: Vec<ContainerMessage>,
    #[prost(string, tag = "3")]
    pub restart_policy: String,
    #[prost(int64, optional, tag = "4")]
    pub termination_grace_period_seconds: Option<i64>,
    #[prost(string, tag = "10")]
    pub node_name: String,
    #[prost(message, repeated, tag = "20")]
    pub init_containers: Vec<ContainerMessage>,
    #[prost(message, repeated, tag = "22")]
    pub tolerations: Vec<Toleration>,
    #[prost(int32, tag = "25")]
    pub priority: i32,
    #[prost(btree_map = "string, message", tag = "32")]
    pub overhead: ResourceList,
    #[prost(message, required, tag = "40")]
    pub resources: Resources,
}

#[derive(Message)]
pub struct Toleration {
    #[prost(bytes = "vec", tag = "1")]
    pub key: Vec<u8>,
    #[prost(bytes = "vec", tag = "3")]
    pub value: Vec<u8>,
    #[prost(bytes = "vec", tag = "4")]
    pub effect: Vec<u8>,
}

#[derive(Message)]
pub struct ContainerMessage {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, required, tag = "8")]
    pub resources: Resources,
    #[prost(message, repeated, tag = "23")]
    pub resize_policy: Vec<ResizePolicy>,
    #[prost(string, tag = "24")]
    pub restart_policy: String,
}

#[derive(Message)]
pub struct ResizePolicy {
    #[prost(string, tag = "1")]
    pub resource: String,
    #[prost(string, tag = "2")]
    pub restart_policy: String,
}

#[derive(Message)]
pub struct PodStatus {
    #[prost(string, tag = "1")]
    pub phase: String,
    #[prost(message, repeated, tag = "2")]
    pub conditions: Vec<PodCondition>,
    #[prost(message, optional, tag = "7")]
    pub start_time: Option<Time>,
    #[prost(message, repeated, tag = "8")]
    pub container_statuses: Vec<ContainerStatus>,
    #[prost(string, tag = "9")]
    pub qos_class: String,
    #[prost(message, repeated, tag = "10")]
    pub init_container_statuses: Vec<ContainerStatus>,
    #[prost(message, repeated, tag = "13")]
    pub ephemeral_container_statuses: Vec<ContainerStatus>,
    /// What the kubelet has granted the pod as a whole, overhead included.
    #[prost(btree_map = "string, message", tag = "19")]
    pub allocated_resources: ResourceList,
}

#[derive(Message)]
pub struct PodCondition {
    #[prost(bytes = "vec", tag = "1")]
    pub kind: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub status: Vec<u8>,
    #[prost(message, optional, tag = "4")]
    pub last_transition_time: Option<Time>,
    #[prost(bytes = "vec", tag = "5")]
    pub reason: Vec<u8>,
    #[prost(bytes = "vec", tag = "6")]
    pub message: Vec<u8>,
}

#[derive(Message)]
pub struct ContainerStatus {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, required, tag = "2")]
    pub state: ContainerState,
    #[prost(message, required, tag = "3")]
    pub last_state: ContainerState,
    #[prost(string, tag = "8")]
    pub container_id: String,
    #[prost(btree_map = "string, message", tag = "10")]
    pub allocated_resources: ResourceList,
}

#[derive(Message)]
pub struct ContainerState {
    #[prost(message, optional, tag = "2")]
    pub running: Option<()>,
    #[prost(message, optional, tag = "3")]
    pub terminated: Option<Termination>,
}

#[derive(Message)]
pub struct Termination {
    #[prost(int32, tag = "1")]
    pub exit_code: i32,
    #[prost(bytes = "vec", tag = "3")]
    pub reason: Vec<u8>,
    #[prost(message, optional, tag = "6")]
    pub finished_at: Option<Time>,
    #[prost(string, tag = "7")]
    pub container_id: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(kind: &str) -> Vec<u8> {
        let event =
            WatchEvent { kind: kind.into(), object: RawExtension::default() }.encode_to_vec();
        [&(event.len() as u32).to_be_bytes()[..], &event].concat()
    }

    #[test]
    fn events_come_out_whole_however_the_stream_is_cut() {
        let bytes = [frame("ADDED"), frame("DELETED")].concat();
        for size in 1..bytes.len() {
            let (mut stream, mut kinds) = (BytesMut::new(), Vec::new());
            for chunk in bytes.chunks(size) {
                stream.extend_from_slice(chunk);
                while let Some(event) = next_event(&mut stream).unwrap() {
                    kinds.push(event.kind);
                }
            }
            assert_eq!(kinds, ["ADDED", "DELETED"]);
        }
    }

    #[test]
    fn a_huge_frame_is_refused_from_its_length_alone() {
        let mut stream = BytesMut::from(&b"{\"ki"[..]);
        assert!(matches!(next_event(&mut stream), Err(WireError::FrameTooLarge(_))));
    }

    #[test]
    fn a_body_without_the_prefix_is_refused() {
        assert!(matches!(open_envelope(&Bytes::from_static(b"{}")), Err(WireError::NotProtobuf)));
    }
}
