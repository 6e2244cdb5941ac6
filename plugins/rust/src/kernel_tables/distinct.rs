//! Counts a file once, however many descriptors `fork` and `dup` have made for it.

use std::cmp::Ordering;
use std::io;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor {
    pub pid: u32,
    pub number: u32,
    pub on_host: bool,
}

/// Orders two descriptors by their open file. `None` means that one of them has been closed.
pub type CompareFiles = fn(Descriptor, Descriptor) -> io::Result<Option<Ordering>>;

/// One descriptor for each open file. A file that the host shares with a pod is the host's, since
/// the pod's end would not free it.
///
/// A merge sort of its own: the library's may panic when descriptors close while it runs.
pub fn distinct(all: &[Descriptor], compare: CompareFiles) -> io::Result<Vec<Descriptor>> {
    if all.len() < 2 {
        return Ok(all.to_vec());
    }
    let (left, right) = all.split_at(all.len() / 2);
    let mut left = distinct(left, compare)?.into_iter().peekable();
    let mut right = distinct(right, compare)?.into_iter().peekable();
    let mut merged = Vec::new();
    while let (Some(&a), Some(&b)) = (left.peek(), right.peek()) {
        match compare(a, b)? {
            Some(Ordering::Less) => merged.extend(left.next()),
            Some(Ordering::Greater) => merged.extend(right.next()),
            Some(Ordering::Equal) => {
                merged.push(if b.on_host { b } else { a });
                left.next();
                right.next();
            }
            None => {
                let closed = if compare(a, a)?.is_none() { &mut left } else { &mut right };
                closed.next();
            }
        }
    }
    merged.extend(left.chain(right));
    Ok(merged)
}
