//! Verifies and issues Merkle Tree Certificates with synta-mtc, in a folder that the test has filled.
//!
//!     mtc-peer verify FILE [LANDMARK_HASH]   needs ID.spki for each cosigner
//!     mtc-peer issue FILE INDEX OPENSSL      logs FILE's contents at INDEX; needs ID.key for each cosigner
use std::{env, error::Error, fs, process::Command};

use synta::{GeneralizedTime, Integer, OctetString, RelativeOid};
use synta_certificate::{Certificate, SubjectPublicKeyInfo};
use synta_mtc::builder::MtcX509CertificateBuilder;
use synta_mtc::cosignature::{build_cosigned_subtree, CosignerVerifier};
use synta_mtc::crypto::{self, Cosignature, MtcProof};
use synta_mtc::error::ProofError;
use synta_mtc::integration::{hash_tbs_certificate_leaf, raw_tbs_from_certificate_der};
use synta_mtc::signature::{CosignerRegistry, DefaultCosignerVerifier};
use synta_mtc::types::{Checkpoint, LogID, Subtree};
use synta_mtc::HashAlgorithm::Sha256;

type Outcome<T> = Result<T, Box<dyn Error>>;

const ENTERPRISE: u32 = 32473;
const COSIGNERS: [u32; 2] = [1, 2]; // the first is the CA
const START: u64 = 16;
const END: u64 = 27; // a tree with a ragged edge

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// synta-mtc leaves it to its caller to put the arc of private enterprises before a cosigner's ID.
fn full_name(cosigner: u32) -> RelativeOid {
    RelativeOid::new(&[1, 3, 6, 1, 4, 1, ENTERPRISE, cosigner])
}

fn short_id(cosigner: u32) -> RelativeOid {
    RelativeOid::new(&[ENTERPRISE, cosigner])
}

fn message(
    cosigner: u32,
    log: u64,
    proof: &MtcProof,
    hash: &[u8],
    key: &SubjectPublicKeyInfo,
) -> Outcome<Vec<u8>> {
    let value = OctetString::from(hash.to_vec());
    let subtree =
        Subtree { start: Integer::from(proof.start), end: Integer::from(proof.end), value: value.clone() };
    // No part of it reaches the message.
    let checkpoint = Checkpoint {
        log_id: LogID { hash_algorithm: key.algorithm.clone(), public_key: key.clone() },
        tree_size: Integer::from(proof.end),
        tree_minimum_index: None,
        root_value: value,
        timestamp: GeneralizedTime::new(2027, 1, 1, 0, 0, 0, None)?,
    };
    let origin = format!("oid/{}.0.{log}", full_name(COSIGNERS[0]));
    Ok(build_cosigned_subtree(&full_name(cosigner), &subtree, &checkpoint, &origin, Some(0))?)
}

/// The crate only compares a subtree's hash, but tells the one that it computed when they differ.
fn subtree_hash(index: u64, proof: &MtcProof, leaf: &[u8]) -> Outcome<Vec<u8>> {
    let path: Vec<_> = proof.inclusion_proof.chunks(32).map(<[u8]>::to_vec).collect();
    match crypto::verify_subtree_inclusion_proof(Sha256, index, proof.start, proof.end, leaf, &path, &[0; 32])
    {
        Err(synta_mtc::Error::ProofVerification(ProofError::InclusionProofHashMismatch {
            computed_root,
            ..
        })) => (0..64).step_by(2).map(|at| Ok(u8::from_str_radix(&computed_root[at..at + 2], 16)?)).collect(),
        other => Err(format!("{other:?}").into()),
    }
}

fn verify(der: &[u8], landmark: Option<&String>) -> Outcome<()> {
    let certificate = Certificate::from_der(der)?;
    let fields = &certificate.tbs_certificate;
    let proof = MtcProof::decode(certificate.signature_value.as_bytes())?;
    let serial = fields.serial_number.as_u64()?;
    let (log, index) = (serial >> 48, serial & ((1 << 48) - 1));
    // The crate must encode the same fields to the same bytes: the OIDs, the issuer and the proof.
    if build(der, index, &proof)? != der {
        return Err("synta-mtc encodes this certificate otherwise".into());
    }
    let hash = subtree_hash(index, &proof, &hash_tbs_certificate_leaf(fields, Sha256, &proof.extensions)?)?;
    if let Some(trusted) = landmark {
        return if hex(&hash) == *trusted { Ok(()) } else { Err("not the landmark's hash".into()) };
    }
    for cosigner in COSIGNERS {
        let key_der = fs::read(format!("{}.spki", short_id(cosigner)))?;
        let key = SubjectPublicKeyInfo::from_der(&key_der)?;
        let id = short_id(cosigner).to_content_bytes();
        let signed = proof
            .signatures
            .iter()
            .find(|each| each.cosigner_id[..] == id[..])
            .ok_or("a cosignature is missing")?;
        let mut registry = CosignerRegistry::new();
        registry.register(short_id(cosigner), key_der.clone())?;
        DefaultCosignerVerifier::new(registry).verify_cosignature(
            &short_id(cosigner),
            &key.algorithm,
            &message(cosigner, log, &proof, &hash, &key)?,
            &signed.signature_value,
        )?;
    }
    Ok(())
}

fn build(model: &[u8], index: u64, proof: &MtcProof) -> Outcome<Vec<u8>> {
    Ok(MtcX509CertificateBuilder::new()
        .original_tbs_der(raw_tbs_from_certificate_der(model)?)
        .ca_id(short_id(COSIGNERS[0]))
        .log_entry_index(index)
        .mtc_proof(proof.clone())
        .build()?)
}

fn issue(model: &[u8], index: u64, openssl: &str) -> Outcome<()> {
    let mut proof =
        MtcProof { extensions: vec![], start: START, end: END, inclusion_proof: vec![], signatures: vec![] };
    let draft = build(model, index, &proof)?;
    let fields = Certificate::from_der(&draft)?.tbs_certificate;
    let mut leaves: Vec<_> =
        (START..END).map(|other| crypto::hash_leaf(Sha256, &other.to_be_bytes())).collect();
    leaves[(index - START) as usize] = hash_tbs_certificate_leaf(&fields, Sha256, &[])?;
    proof.inclusion_proof = crypto::generate_inclusion_proof(Sha256, index - START, &leaves)?.concat();
    let hash = crypto::compute_root(Sha256, leaves)?;
    fs::write("landmark.der", build(model, index, &proof)?)?;
    fs::write("landmarks.txt", format!("{} 1 7 {START} {END} {}\n", short_id(COSIGNERS[0]), hex(&hash)))?;
    for cosigner in COSIGNERS {
        fs::write("message", message(cosigner, 1, &proof, &hash, &fields.subject_public_key_info)?)?;
        let key = format!("{}.key", short_id(cosigner));
        let signed = Command::new(openssl)
            .args(["pkeyutl", "-sign", "-rawin", "-in", "message", "-inkey", &key])
            .output()?;
        proof.signatures.push(Cosignature {
            cosigner_id: short_id(cosigner).to_content_bytes().to_vec(),
            signature_value: signed.stdout,
        });
    }
    Ok(fs::write("standalone.der", build(model, index, &proof)?)?)
}

fn main() -> Outcome<()> {
    let arguments: Vec<_> = env::args().collect();
    let der = fs::read(&arguments[2])?;
    match arguments[1].as_str() {
        "verify" => verify(&der, arguments.get(3)),
        _ => issue(&der, arguments[3].parse()?, &arguments[4]),
    }
}
