//! Times the crate, the bare C functions or aws-lc-rs, for ../../compare.py, which describes the protocol.

use std::time::Instant;

use aws_lc_rs::agreement::{self, X25519};
use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use lb25519::ed25519::{self, SigningKey};
use lb25519::x25519::PrivateKey;

#[allow(dead_code)]
#[path = "../src/ffi.rs"]
mod ffi;

struct Job {
    secret: [u8; 32],
    peer: [u8; 32],
    public_key: [u8; 32],
    signature: [u8; 64],
    message: Vec<u8>,
}

fn array<const N: usize>(bytes: impl AsRef<[u8]>) -> [u8; N] {
    bytes.as_ref().try_into().unwrap()
}

fn parse(word: &str) -> Job {
    let bytes = hex::decode(word).unwrap();
    Job {
        secret: array(&bytes[..32]),
        peer: array(&bytes[32..64]),
        public_key: array(&bytes[64..96]),
        signature: array(&bytes[96..160]),
        message: bytes[160..].to_vec(),
    }
}

/// Only `work` is timed.
fn time<Key, const N: usize>(
    jobs: &[Job],
    prepare: impl Fn(&Job) -> Key,
    work: impl Fn(&Key, &Job) -> [u8; N],
) {
    let keys: Vec<Key> = jobs.iter().map(prepare).collect();
    let mut outputs = vec![[1; N]; jobs.len()];
    let start = Instant::now();
    for ((job, key), output) in jobs.iter().zip(&keys).zip(&mut outputs) {
        *output = work(key, job);
    }
    println!("{} {}", start.elapsed().as_nanos(), hex::encode(outputs.as_flattened()));
}

fn filled<const N: usize, Ignored>(fill: impl FnOnce(&mut [u8; N]) -> Ignored) -> [u8; N] {
    let mut output = [0; N];
    fill(&mut output);
    output
}

fn bare(operation: &str, jobs: &[Job]) {
    let expand = |job: &Job| filled(|key| ffi::lb_ed25519_key_from_seed(key, &job.secret));
    let sign = |key: &ffi::ExpandedKey, job: &Job| {
        // SAFETY: the pointer and the length are those of one slice.
        filled(|out| unsafe { ffi::lb_ed25519_sign(out, key, job.message.as_ptr(), job.message.len()) })
    };
    let verify = |Job { signature, message, public_key, .. }: &Job| {
        // SAFETY: as above.
        unsafe { ffi::lb_ed25519_verify(signature, message.as_ptr(), message.len(), public_key) }
    };
    match operation {
        "public" => time(jobs, |_| (), |_, job| filled(|out| ffi::lb_x25519_public_key(out, &job.secret))),
        "shared" => time(jobs, |_| (), |_, job| filled(|out| ffi::lb_x25519(out, &job.secret, &job.peer))),
        "key" => time(jobs, |_| (), |_, job| array::<32>(&expand(job)[64..])),
        "sign" => time(jobs, expand, sign),
        _ => time(jobs, |_| (), |_, job| [verify(job).into()]),
    }
}

fn ours(operation: &str, jobs: &[Job]) {
    let private_key = |job: &Job| PrivateKey::from_bytes(&job.secret);
    let signing_key = |job: &Job| SigningKey::from_seed(&job.secret);
    let verify = |job: &Job| ed25519::verify(&job.public_key, &job.message, &job.signature);
    match operation {
        "public" => time(jobs, |_| (), |_, job| private_key(job).public_key()),
        "shared" => time(jobs, private_key, |key, job| *key.agree(&job.peer).unwrap().as_bytes()),
        "key" => time(jobs, |_| (), |_, job| signing_key(job).public_key()),
        "sign" => time(jobs, signing_key, |key, job| key.sign(&job.message)),
        _ => time(jobs, |_| (), |_, job| [verify(job).is_ok().into()]),
    }
}

fn aws_lc(operation: &str, jobs: &[Job]) {
    let private_key = |job: &Job| agreement::PrivateKey::from_private_key(&X25519, &job.secret).unwrap();
    let agree = |key: &agreement::PrivateKey, job: &Job| {
        let peer = agreement::UnparsedPublicKey::new(&X25519, &job.peer);
        agreement::agree(key, peer, (), |shared| Ok(array::<32>(shared))).unwrap()
    };
    let signing_key = |job: &Job| Ed25519KeyPair::from_seed_unchecked(&job.secret).unwrap();
    let verify =
        |job: &Job| UnparsedPublicKey::new(&ED25519, &job.public_key).verify(&job.message, &job.signature);
    match operation {
        "public" => time(jobs, |_| (), |_, job| array::<32>(private_key(job).compute_public_key().unwrap())),
        "shared" => time(jobs, private_key, agree),
        "key" => time(jobs, |_| (), |_, job| array::<32>(signing_key(job).public_key())),
        "sign" => time(jobs, signing_key, |key, job| array::<64>(key.sign(&job.message))),
        _ => time(jobs, |_| (), |_, job| [verify(job).is_ok().into()]),
    }
}

fn main() {
    let contender = match std::env::args().nth(1).as_deref() {
        Some("C") => bare,
        Some("lb25519") => ours,
        Some("aws-lc-rs") => aws_lc,
        _ => panic!("usage: timer C|lb25519|aws-lc-rs"),
    };
    for line in std::io::stdin().lines() {
        let line = line.unwrap();
        let (operation, jobs) = line.split_once(' ').unwrap();
        contender(operation, &jobs.split(' ').map(parse).collect::<Vec<_>>());
    }
}
