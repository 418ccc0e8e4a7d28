//! X25519 (RFC 7748) and Ed25519 (RFC 8032), on lastbyte's curve core.
//!
//! ```
//! use lb25519::{ed25519, x25519};
//!
//! let (alice, bob) = (x25519::PrivateKey::generate()?, x25519::PrivateKey::generate()?);
//! let shared = alice.agree(&bob.public_key())?;
//! assert_eq!(shared.as_bytes(), bob.agree(&alice.public_key())?.as_bytes());
//!
//! let key = ed25519::SigningKey::generate()?;
//! ed25519::verify(&key.public_key(), b"message", &key.sign(b"message"))?;
//! # Ok::<(), lb25519::Error>(())
//! ```
//!
//! Keys and shared secrets are wiped when they are dropped, and `Debug` does not show them.

pub mod ed25519;
mod ffi;
mod secret;
pub mod x25519;

use std::ffi::CStr;
use std::fmt;

/// Why an operation failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The peer's X25519 key has small order, so anyone could know the shared secret.
    SmallOrderKey,
    /// The signature is not that key's for that message.
    InvalidSignature,
    /// The operating system gave no random bytes.
    NoRandomness,
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::SmallOrderKey => "the peer's X25519 key has small order",
            Self::InvalidSignature => "the Ed25519 signature is invalid",
            Self::NoRandomness => "the operating system gave no random bytes",
        })
    }
}

impl std::error::Error for Error {}

/// The core's back end on this CPU, such as `ifma` or `adx`.
pub fn backend() -> &'static str {
    // SAFETY: the core returns a string literal.
    unsafe { CStr::from_ptr(ffi::lb25519_backend()) }.to_str().expect("back ends have ASCII names")
}
