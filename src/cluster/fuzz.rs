//! Damaged watch streams.

use bytes::{Bytes, BytesMut};
use proptest::prelude::*;
use prost::Message;

use super::{pod_view, wire};
use crate::fuzzing::{Damage, config};

fn good_pod() -> Vec<u8> {
    let requests =
        || [("memory".to_owned(), wire::QuantityMessage { text: "100Mi".into() })].into();
    let container = || wire::ContainerMessage {
        name: "app".into(),
        resources: wire::Resources { requests: requests(), limits: requests() },
        resize_policy: Vec::new(),
        restart_policy: "Always".into(),
    };
    let mut pod = wire::PodMessage::default();
    (pod.metadata.name, pod.metadata.uid) = ("web".into(), "1234".into());
    pod.metadata.deletion_timestamp = Some(wire::Time { seconds: 1 << 30 });
    pod.metadata.annotations.insert("note".into(), "é".repeat(130).into());
    (pod.spec.containers, pod.spec.init_containers) = (vec![container()], vec![container()]);
    (pod.spec.overhead, pod.spec.termination_grace_period_seconds) = (requests(), Some(30));
    pod.encode_to_vec()
}

fn frame(pod: &[u8]) -> Vec<u8> {
    let mut raw = b"k8s\0".to_vec();
    prost::encoding::bytes::encode(2, &pod.to_vec(), &mut raw);
    let object = wire::RawExtension { raw: raw.into() };
    let event = wire::WatchEvent { kind: "ADDED".into(), object }.encode_to_vec();
    [&(event.len() as u32).to_be_bytes()[..], &event].concat()
}

/// The name of each pod, up to the first error.
fn read(bytes: &[u8], chunk: usize) -> Vec<String> {
    let (mut stream, mut names) = (BytesMut::new(), Vec::new());
    let _: Result<(), wire::WireError> = bytes.chunks(chunk).try_for_each(|chunk| {
        stream.extend_from_slice(chunk);
        while let Some(event) = wire::next_event(&mut stream)? {
            let pod = wire::PodMessage::decode(wire::open_envelope(&event.object.raw)?)?;
            names.push(pod_view::view(pod, Bytes::new()).id.name);
        }
        Ok(())
    });
    names
}

proptest! {
    #![proptest_config(config(5000))]

    #[test]
    fn damage_costs_no_earlier_event_and_reads_the_same_however_it_arrives(
        damage in Damage::any(),
        in_the_pod: bool,
        chunk in 1..300usize,
    ) {
        let pod = good_pod();
        let damaged = if in_the_pod { frame(&damage.to(&pod)) } else { damage.to(frame(&pod)) };
        let bytes = [frame(&pod), damaged, frame(&pod)].concat();
        let names = read(&bytes, chunk);
        prop_assert_eq!(&names[0], "web");
        prop_assert_eq!(names, read(&bytes, bytes.len()));
    }
}
