// Merkle Tree Certificates as draft-ietf-plants-merkle-tree-certs-07 encodes them. Nothing here trusts
// anything.
#pragma once

#include <openssl/evp.h>
#include <stdbool.h>
#include <stdint.h>

enum { MTC_HASH_BYTES = 32, MTC_MAX_ID_BYTES = 255, MTC_ID_TEXT_BYTES = 200, MTC_MAX_MESSAGE_BYTES = 600 };

typedef struct {
    const uint8_t *bytes;
    size_t size;
} Span;

// Its spans point into the certificate's DER.
typedef struct {
    Span version, issuer, validity, subject, key_algorithm, key, after_key;
    Span ca_id;
    uint64_t serial, log, index, start, end;
    Span entry_extensions, hashes, cosignatures;
} Mtc;

bool span_equal(Span a, Span b);
// Takes from the front of `from` a TLS vector whose length has `width` bytes.
bool span_take_vector(Span *from, size_t width, Span *contents);

// Functions that return a text give NULL, or what is wrong.
const char *mtc_parse(Span der, Mtc *mtc);
// The hash that the subtree must have if the certificate is in it.
const char *mtc_subtree_hash(const Mtc *mtc, const EVP_MD *sha256, uint8_t hash[MTC_HASH_BYTES]);
bool mtc_take_cosignature(Span *list, Span *cosigner_id, Span *signature);
// What a cosigner signs. Returns its size, or 0 for an ID that has no name.
size_t mtc_cosigned_message(const Mtc *mtc, Span cosigner_id, const uint8_t hash[MTC_HASH_BYTES],
                            uint8_t message[MTC_MAX_MESSAGE_BYTES]);

// From an X.509 name that holds a trust anchor ID and nothing else.
bool mtc_id_in_name(Span name, Span *id);
// As in "32473.1".
bool mtc_id_text(Span id, char text[MTC_ID_TEXT_BYTES]);
// Writes one more of an ID's numbers, in at most 10 bytes, and returns its end.
uint8_t *mtc_put_id_number(uint8_t *out, uint64_t number);
