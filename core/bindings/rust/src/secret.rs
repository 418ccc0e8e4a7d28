use std::fmt;

use zeroize::Zeroize;

use crate::Error;

/// Bytes that are wiped when dropped. They are on the heap, since moving an array would leave copies behind.
pub struct Secret<const N: usize>(pub Box<[u8; N]>);

impl<const N: usize> Secret<N> {
    pub fn zeroed() -> Self {
        Self(Box::new([0; N]))
    }

    pub fn copy_of(bytes: &[u8; N]) -> Self {
        let mut secret = Self::zeroed();
        secret.0.copy_from_slice(bytes);
        secret
    }

    pub fn random() -> Result<Self, Error> {
        let mut secret = Self::zeroed();
        getrandom::fill(&mut *secret.0).map_err(|_| Error::NoRandomness)?;
        Ok(secret)
    }
}

impl<const N: usize> Clone for Secret<N> {
    fn clone(&self) -> Self {
        Self::copy_of(&self.0)
    }
}

impl<const N: usize> Drop for Secret<N> {
    fn drop(&mut self) {
        self.0.zeroize();
    }
}

impl<const N: usize> fmt::Debug for Secret<N> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("..")
    }
}
