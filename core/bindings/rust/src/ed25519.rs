//! Signatures, RFC 8032, without a context or a prehash.

use crate::secret::Secret;
use crate::{Error, ffi};

/// A private key, wiped when it is dropped. It is made only from a seed, because signing with another key's
/// public half would give the secret away.
#[derive(Clone, Debug)]
pub struct SigningKey {
    seed: Secret<32>,
    expanded: Secret<{ size_of::<ffi::ExpandedKey>() }>,
}

impl SigningKey {
    /// Draws a new key from the operating system.
    pub fn generate() -> Result<Self, Error> {
        Secret::random().map(Self::expand)
    }

    /// Any 32 bytes are a seed, which the RFC calls the private key. Wiping `seed` is left to the caller.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self::expand(Secret::copy_of(seed))
    }

    fn expand(seed: Secret<32>) -> Self {
        let mut expanded = Secret::zeroed();
        ffi::lb_ed25519_key_from_seed(&mut expanded.0, &seed.0);
        Self { seed, expanded }
    }

    /// The bytes that [`from_seed`](Self::from_seed) takes.
    pub fn seed(&self) -> &[u8; 32] {
        &self.seed.0
    }

    /// The key that verifies this key's signatures.
    pub fn public_key(&self) -> [u8; 32] {
        *self.expanded.0.last_chunk().expect("an expanded key ends with the public key")
    }

    /// Signs `message`. The same key and message always give the same signature.
    pub fn sign(&self, message: &[u8]) -> [u8; 64] {
        let mut signature = [0; 64];
        // SAFETY: the pointer and the length are those of one slice, which cannot change while it is borrowed.
        unsafe { ffi::lb_ed25519_sign(&mut signature, &self.expanded.0, message.as_ptr(), message.len()) };
        signature
    }
}

/// Checks a signature, with OpenSSL's verdict on unusual keys and signatures.
pub fn verify(public_key: &[u8; 32], message: &[u8], signature: &[u8; 64]) -> Result<(), Error> {
    // SAFETY: the pointer and the length are those of one slice.
    let valid = unsafe { ffi::lb_ed25519_verify(signature, message.as_ptr(), message.len(), public_key) };
    valid.then_some(()).ok_or(Error::InvalidSignature)
}
