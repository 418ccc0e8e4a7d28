//! AWS-LC and verified-garbage behind the operations of ../contender.h.

use aws_lc_sys as aws;
use std::cell::{Cell, RefCell};
use verified_garbage::{ed25519, x25519};

#[repr(C)]
pub struct Job {
    secret: [u8; 32],
    peer: [u8; 32],
    public_key: [u8; 32],
    signature: [u8; 64],
    output: [u8; 64],
    message: *const u8,
    length: usize,
}

impl Job {
    fn message(&self) -> &[u8] {
        unsafe { std::slice::from_raw_parts(self.message, self.length) }
    }

    fn answer(&mut self, bytes: &[u8]) -> i32 {
        self.output[..bytes.len()].copy_from_slice(bytes);
        1
    }
}

thread_local! {
    static AWS_KEY: Cell<[u8; 64]> = const { Cell::new([0; 64]) };
    static GARBAGE_KEY: RefCell<Option<ed25519::SigningKey>> = const { RefCell::new(None) };
}

/// Without this, AWS-LC does not look at the CPU and runs slower code.
#[unsafe(no_mangle)]
pub extern "C" fn aws_start() {
    unsafe { aws::CRYPTO_library_init() }
}

#[unsafe(no_mangle)]
pub extern "C" fn aws_x25519_public(job: &mut Job) -> i32 {
    unsafe { aws::X25519_public_from_private(job.output.as_mut_ptr(), job.secret.as_ptr()) };
    1
}

#[unsafe(no_mangle)]
pub extern "C" fn aws_x25519_shared(job: &mut Job) -> i32 {
    unsafe { aws::X25519(job.output.as_mut_ptr(), job.secret.as_ptr(), job.peer.as_ptr()) }
}

#[unsafe(no_mangle)]
pub extern "C" fn aws_ed25519_key(job: &mut Job) -> i32 {
    let key = AWS_KEY.with(Cell::as_ptr).cast();
    unsafe { aws::ED25519_keypair_from_seed(job.output.as_mut_ptr(), key, job.secret.as_ptr()) };
    1
}

#[unsafe(no_mangle)]
pub extern "C" fn aws_ed25519_sign(job: &mut Job) -> i32 {
    let key = AWS_KEY.with(Cell::as_ptr).cast();
    unsafe { aws::ED25519_sign(job.output.as_mut_ptr(), job.message, job.length, key) }
}

#[unsafe(no_mangle)]
pub extern "C" fn aws_ed25519_verify(job: &mut Job) -> i32 {
    unsafe { aws::ED25519_verify(job.message, job.length, job.signature.as_ptr(), job.public_key.as_ptr()) }
}

#[unsafe(no_mangle)]
pub extern "C" fn garbage_x25519_public(job: &mut Job) -> i32 {
    job.answer(x25519::PrivateKey::from_bytes(&job.secret).public_key().as_bytes())
}

#[unsafe(no_mangle)]
pub extern "C" fn garbage_x25519_shared(job: &mut Job) -> i32 {
    let shared = x25519::PrivateKey::from_bytes(&job.secret).exchange(&x25519::PublicKey::from_bytes(&job.peer));
    shared.map_or(0, |bytes| job.answer(&bytes))
}

#[unsafe(no_mangle)]
pub extern "C" fn garbage_ed25519_key(job: &mut Job) -> i32 {
    let key = ed25519::SigningKey::from_seed(&job.secret);
    job.answer(key.verifying_key().as_bytes());
    GARBAGE_KEY.set(Some(key));
    1
}

#[unsafe(no_mangle)]
pub extern "C" fn garbage_ed25519_sign(job: &mut Job) -> i32 {
    let signature = GARBAGE_KEY.with_borrow(|key| key.as_ref().map(|key| key.sign(job.message())));
    signature.map_or(0, |bytes| job.answer(&bytes))
}

#[unsafe(no_mangle)]
pub extern "C" fn garbage_ed25519_verify(job: &mut Job) -> i32 {
    let key = ed25519::VerifyingKey::from_bytes(&job.public_key);
    key.verify(job.message(), &job.signature).is_ok().into()
}
