//! core/include/lb25519.h. A function that takes only references to arrays cannot be misused, so it is safe.

use std::ffi::c_char;

/// `lb_ed25519_key`: 64 secret bytes, then the public key.
pub type ExpandedKey = [u8; 96];

unsafe extern "C" {
    pub safe fn lb25519_backend() -> *const c_char;
    pub safe fn lb_x25519_public_key(public_key: &mut [u8; 32], private_key: &[u8; 32]);
    pub safe fn lb_x25519(shared: &mut [u8; 32], private_key: &[u8; 32], peer: &[u8; 32]) -> bool;
    pub safe fn lb_ed25519_key_from_seed(key: &mut ExpandedKey, seed: &[u8; 32]);
    pub fn lb_ed25519_sign(signature: &mut [u8; 64], key: &ExpandedKey, message: *const u8, length: usize);
    pub fn lb_ed25519_verify(signature: &[u8; 64], message: *const u8, length: usize, key: &[u8; 32])
    -> bool;
}
