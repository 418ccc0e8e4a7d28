// Whom a client trusts for Merkle Tree Certificates, and whether that covers a given one.
#pragma once

#include <openssl/x509.h>

#include "library.h"
#include "mtc_landmarks.h"

typedef struct {
    X509 *certificate;
    Span id;
    bool is_ca; // otherwise it only cosigns
    uint64_t least_serial, most_serial;
} Cosigner;

typedef struct {
    const Library *library;
    EVP_MD *sha256;
    Cosigner *cosigners;
    size_t count;
    Landmarks landmarks;
} MtcTrust;

// Moves out of `trusted` the certificates whose subject is an ID. Ends the program on a fault.
MtcTrust mtc_trust_take(const Library *library, STACK_OF(X509) * trusted, const char *landmarks_path);
void mtc_trust_release(MtcTrust *trust);

// Stands for the check of an issuer's signature. Gives NULL, or the reason for refusing.
const char *mtc_trust_check(const MtcTrust *trust, const Mtc *mtc, const X509_VERIFY_PARAM *clock);
