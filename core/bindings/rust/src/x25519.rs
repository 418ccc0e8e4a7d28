//! Key agreement, RFC 7748.

use crate::secret::Secret;
use crate::{Error, ffi};

/// A private key, wiped when it is dropped.
#[derive(Clone, Debug)]
pub struct PrivateKey(Secret<32>);

/// The result of an agreement, wiped when it is dropped. Pass it through a key derivation function.
#[derive(Debug)]
pub struct SharedSecret(Secret<32>);

impl PrivateKey {
    /// Draws a new key from the operating system.
    pub fn generate() -> Result<Self, Error> {
        Secret::random().map(Self)
    }

    /// Any 32 bytes are a key. Wiping `bytes` is left to the caller.
    pub fn from_bytes(bytes: &[u8; 32]) -> Self {
        Self(Secret::copy_of(bytes))
    }

    /// The bytes that [`from_bytes`](Self::from_bytes) takes.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0.0
    }

    /// Computes the key to send to the peer.
    pub fn public_key(&self) -> [u8; 32] {
        let mut public_key = [0; 32];
        ffi::lb_x25519_public_key(&mut public_key, self.as_bytes());
        public_key
    }

    /// Computes the secret shared with the owner of `peer`, and refuses one that is all zero.
    pub fn agree(&self, peer: &[u8; 32]) -> Result<SharedSecret, Error> {
        let mut shared = Secret::zeroed();
        let nonzero = ffi::lb_x25519(&mut shared.0, self.as_bytes(), peer);
        nonzero.then_some(SharedSecret(shared)).ok_or(Error::SmallOrderKey)
    }
}

impl SharedSecret {
    /// The secret itself.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0.0
    }
}
