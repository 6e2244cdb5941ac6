//! The three calls for which no crate of ours has a safe form.
#![allow(unsafe_code)]

use std::cmp::Ordering;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};

use libc::c_long;

use super::distinct::Descriptor;

const KCMP_FILE: c_long = 0;

pub fn compare(a: Descriptor, b: Descriptor) -> io::Result<Option<Ordering>> {
    let [pid_a, pid_b, a, b] = [a.pid, b.pid, a.number, b.number].map(|it| it as c_long);
    // SAFETY: with KCMP_FILE every argument is a number, and no memory is read or written.
    match unsafe { libc::syscall(libc::SYS_kcmp, pid_a, pid_b, KCMP_FILE, a, b) } {
        0 => Ok(Some(Ordering::Equal)),
        1 => Ok(Some(Ordering::Less)),
        2 => Ok(Some(Ordering::Greater)),
        _ => match io::Error::last_os_error() {
            error if matches!(error.raw_os_error(), Some(libc::EBADF | libc::ESRCH)) => Ok(None),
            error => Err(error),
        },
    }
}

pub fn parent_namespace(namespace: &File) -> io::Result<File> {
    // SAFETY: this request takes no argument.
    let parent = unsafe { libc::ioctl(namespace.as_raw_fd(), libc::NS_GET_PARENT) };
    if parent < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
    Ok(unsafe { File::from_raw_fd(parent) })
}

/// The user who made a user namespace.
pub fn namespace_owner(namespace: &File) -> io::Result<u32> {
    let mut owner: libc::uid_t = 0;
    // SAFETY: this request writes one uid_t, and `owner` outlives the call.
    if unsafe { libc::ioctl(namespace.as_raw_fd(), libc::NS_GET_OWNER_UID, &raw mut owner) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(owner)
}
