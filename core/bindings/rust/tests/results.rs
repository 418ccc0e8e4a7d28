//! The RFCs' vectors, and agreement with aws-lc-rs.

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use aws_lc_rs::{agreement, digest};
use lb25519::ed25519::{self, SigningKey};
use lb25519::{Error, x25519::PrivateKey};

/// The quoted hexadecimal values of a file of vectors, in order.
fn values(toml: &str) -> Vec<Vec<u8>> {
    let text = toml.replace("\"\"\"", "\"").replace('\n', "");
    text.split('"').skip(1).step_by(2).map(|value| hex::decode(value).unwrap()).collect()
}

fn array<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.try_into().unwrap()
}

fn seeded(label: &str, number: usize) -> [u8; 32] {
    array(digest::digest(&digest::SHA256, format!("{label} {number}").as_bytes()).as_ref())
}

fn small(number: u8) -> [u8; 32] {
    std::array::from_fn(|i| if i == 0 { number } else { 0 })
}

#[test]
fn rfc_7748_vectors() {
    let values = values(include_str!("../../tests/rfc7748.toml"));
    assert_eq!(values.len(), 5 * 3);
    for vector in values.chunks(3) {
        let (key, peer) = (PrivateKey::from_bytes(&array(&vector[0])), array(&vector[1]));
        assert_eq!(key.agree(&peer).unwrap().as_bytes()[..], vector[2]);
        assert_eq!(key.public_key()[..] == vector[2], peer == small(9));
    }
}

#[test]
fn rfc_8032_vectors() {
    let values = values(include_str!("../../../tests/rfc8032.toml"));
    assert_eq!(values.len(), 5 * 4);
    for vector in values.chunks(4) {
        let (key, message) = (SigningKey::from_seed(&array(&vector[0])), &vector[2]);
        assert_eq!(key.public_key()[..], vector[1]);
        assert_eq!(key.sign(message)[..], vector[3]);
        assert_eq!(ed25519::verify(&array(&vector[1]), message, &array(&vector[3])), Ok(()));
    }
}

#[test]
fn x25519_agrees_with_aws_lc() {
    for turn in 0..300 {
        let secret = seeded("key", turn);
        let peer = if turn < 10 { small(turn as u8) } else { seeded("peer", turn) };
        let ours = PrivateKey::from_bytes(&secret);
        let theirs = agreement::PrivateKey::from_private_key(&agreement::X25519, &secret).unwrap();
        assert_eq!(ours.public_key(), theirs.compute_public_key().unwrap().as_ref());

        let their_peer = agreement::UnparsedPublicKey::new(&agreement::X25519, peer);
        let expected = agreement::agree(&theirs, their_peer, Error::SmallOrderKey, |bytes| Ok(array(bytes)));
        assert_eq!(ours.agree(&peer).map(|shared| *shared.as_bytes()), expected);
        assert_eq!(expected.is_err(), turn < 2);
    }
}

#[test]
fn ed25519_agrees_with_aws_lc() {
    for length in (0..300).chain([1 << 20]) {
        let seed = seeded("seed", length);
        let message: Vec<u8> = seeded("message", length).into_iter().cycle().take(length).collect();
        let (ours, theirs) =
            (SigningKey::from_seed(&seed), Ed25519KeyPair::from_seed_unchecked(&seed).unwrap());
        let signature = array(theirs.sign(&message).as_ref());
        assert_eq!(ours.public_key(), theirs.public_key().as_ref());
        assert_eq!(ours.sign(&message), signature);
        assert_eq!(ed25519::verify(&ours.public_key(), &message, &signature), Ok(()));
    }
}

#[test]
fn any_changed_bit_is_refused_as_by_aws_lc() {
    let key = SigningKey::from_seed(&seeded("seed", 0));
    let signed = [&key.public_key()[..], &key.sign(b"message"), b"message"].concat();
    for bit in 0..8 * signed.len() {
        let mut changed = signed.clone();
        changed[bit / 8] ^= 1 << (bit % 8);
        let (public_key, signature, message) = (&changed[..32], &changed[32..96], &changed[96..]);
        assert_eq!(
            ed25519::verify(&array(public_key), message, &array(signature)),
            Err(Error::InvalidSignature)
        );
        assert!(UnparsedPublicKey::new(&ED25519, public_key).verify(message, signature).is_err());
    }
}

#[test]
fn generated_keys_differ_and_can_be_stored() {
    let (first, second) = (PrivateKey::generate().unwrap(), PrivateKey::generate().unwrap());
    assert_ne!(first.public_key(), second.public_key());
    assert_eq!(PrivateKey::from_bytes(first.as_bytes()).public_key(), first.public_key());

    let (first, second) = (SigningKey::generate().unwrap(), SigningKey::generate().unwrap());
    assert_ne!(first.public_key(), second.public_key());
    assert_eq!(SigningKey::from_seed(first.seed()).sign(b""), first.sign(b""));
}
