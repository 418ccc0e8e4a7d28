#include "mtc_format.h"

#include <inttypes.h>
#include <openssl/asn1.h>
#include <stdio.h>
#include <string.h>

enum { INTEGER = 2, BIT_STRING = 3, OID = 6, RELATIVE_OID = 13, SEQUENCE = 0x30, SET = 0x31, VERSION = 0xa0 };
enum { INDEX_BITS = 48, INDEX_BYTES = INDEX_BITS / 8 };

#define BYTES(...) ((Span){(const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})})
#define PROOF_ALGORITHM BYTES(OID, 8, 0x2b, 6, 1, 5, 5, 7, 6, 67)
#define ID_ATTRIBUTE BYTES(0x2b, 6, 1, 5, 5, 7, 25, 3)
#define NAME_PREFIX "oid/1.3.6.1.4.1."

bool span_equal(Span a, Span b) {
    return a.size == b.size && memcmp(a.bytes, b.bytes, a.size) == 0;
}

static bool take(Span *from, size_t size, Span *taken) {
    if (size > from->size)
        return false;
    *taken = (Span){from->bytes, size};
    *from = (Span){from->bytes + size, from->size - size};
    return true;
}

static bool take_number(Span *from, size_t width, uint64_t *number) {
    Span digits;
    if (!take(from, width, &digits))
        return false;
    *number = 0;
    for (size_t i = 0; i < width; i++)
        *number = *number << 8 | digits.bytes[i];
    return true;
}

bool span_take_vector(Span *from, size_t width, Span *contents) {
    uint64_t size;
    return take_number(from, width, &size) && take(from, size, contents);
}

// Takes an element that starts with `tag` and has DER's one form of its length. `whole` may be NULL.
static bool take_element(Span *from, uint8_t tag, Span *whole, Span *contents) {
    const uint8_t *inside = from->bytes;
    long size;
    int number, class;
    if (!from->size || *inside != tag ||
        (ASN1_get_object(&inside, &size, &number, &class, (long)from->size) & ~V_ASN1_CONSTRUCTED))
        return false;
    size_t total = (size_t)(inside - from->bytes + size);
    *contents = (Span){inside, (size_t)size};
    return total == (size_t)ASN1_object_size(0, (int)size, number) &&
           take(from, total, whole ? whole : &(Span){0});
}

static bool take_last(Span from, uint8_t tag, Span *contents) {
    return take_element(&from, tag, NULL, contents) && !from.size;
}

static bool take_proof_algorithm(Span *from) {
    Span algorithm;
    return take_element(from, SEQUENCE, NULL, &algorithm) && span_equal(algorithm, PROOF_ALGORITHM);
}

bool mtc_id_in_name(Span name, Span *id) {
    Span part, type;
    return take_last(name, SEQUENCE, &part) && take_last(part, SET, &part) &&
           take_last(part, SEQUENCE, &part) && take_element(&part, OID, NULL, &type) &&
           span_equal(type, ID_ATTRIBUTE) && take_last(part, RELATIVE_OID, id) &&
           mtc_id_text(*id, (char[MTC_ID_TEXT_BYTES]){0});
}

bool mtc_id_text(Span id, char text[MTC_ID_TEXT_BYTES]) {
    int used = 0;
    uint64_t number = 0;
    for (const uint8_t *digit = id.bytes; digit < id.bytes + id.size; digit++) {
        if (number >> 57 || (!number && *digit == 0x80))
            return false;
        number = number << 7 | (*digit & 0x7f);
        if (*digit & 0x80)
            continue;
        used +=
            snprintf(text + used, (size_t)(MTC_ID_TEXT_BYTES - used), "%s%" PRIu64, used ? "." : "", number);
        if (used >= MTC_ID_TEXT_BYTES)
            return false;
        number = 0;
    }
    return used && !number;
}

uint8_t *mtc_put_id_number(uint8_t *out, uint64_t number) {
    for (int shift = 63; shift > 0; shift -= 7)
        if (number >> shift)
            *out++ = (uint8_t)(0x80 | number >> shift);
    *out++ = number & 0x7f;
    return out;
}

static bool read_serial(Span digits, Mtc *mtc) {
    if (!digits.size || digits.bytes[0] & 0x80)
        return false;
    if (!digits.bytes[0])
        take(&digits, 1, &(Span){0});
    if (digits.size > sizeof mtc->serial || !take_number(&digits, digits.size, &mtc->serial))
        return false;
    mtc->log = mtc->serial >> INDEX_BITS;
    mtc->index = mtc->serial - (mtc->log << INDEX_BITS);
    return mtc->log > 0;
}

static bool read_fields(Span fields, Mtc *mtc, Span *serial) {
    Span inner, key;
    take_element(&fields, VERSION, &mtc->version, &inner); // version 1 has none
    bool ok = take_element(&fields, INTEGER, NULL, serial) && take_proof_algorithm(&fields) &&
              take_element(&fields, SEQUENCE, &mtc->issuer, &inner) &&
              take_element(&fields, SEQUENCE, &mtc->validity, &inner) &&
              take_element(&fields, SEQUENCE, &mtc->subject, &inner) &&
              take_element(&fields, SEQUENCE, &mtc->key, &key) &&
              take_element(&key, SEQUENCE, &mtc->key_algorithm, &inner);
    mtc->after_key = fields;
    return ok;
}

bool mtc_take_cosignature(Span *list, Span *cosigner_id, Span *signature) {
    return span_take_vector(list, 1, cosigner_id) && span_take_vector(list, 2, signature);
}

// Their IDs rise by length and then by bytes, so that no cosigner can count twice.
static bool cosignatures_are_in_order(Span list) {
    for (Span last = {list.bytes, 0}, id, signature; list.size; last = id)
        if (!mtc_take_cosignature(&list, &id, &signature) || id.size < last.size ||
            (id.size == last.size && memcmp(id.bytes, last.bytes, id.size) <= 0))
            return false;
    return true;
}

static bool read_proof(Span proof, Mtc *mtc) {
    uint64_t unused_bits;
    return take_number(&proof, 1, &unused_bits) && !unused_bits &&
           span_take_vector(&proof, 2, &mtc->entry_extensions) &&
           take_number(&proof, INDEX_BYTES, &mtc->start) && take_number(&proof, INDEX_BYTES, &mtc->end) &&
           span_take_vector(&proof, 2, &mtc->hashes) && mtc->hashes.size % MTC_HASH_BYTES == 0 &&
           span_take_vector(&proof, 3, &mtc->cosignatures) && !proof.size;
}

const char *mtc_parse(Span der, Mtc *mtc) {
    *mtc = (Mtc){0};
    Span parts, fields, serial, proof;
    if (!take_last(der, SEQUENCE, &parts) || !take_element(&parts, SEQUENCE, NULL, &fields) ||
        !take_proof_algorithm(&parts) || !take_last(parts, BIT_STRING, &proof) ||
        !read_fields(fields, mtc, &serial))
        return "the certificate is not a Merkle Tree Certificate in DER";
    if (!mtc_id_in_name(mtc->issuer, &mtc->ca_id))
        return "the issuer is not a CA's ID";
    if (!read_serial(serial, mtc))
        return "the serial number is not a log's number and an index";
    if (!read_proof(proof, mtc))
        return "the proof is malformed";
    return cosignatures_are_in_order(mtc->cosignatures) ? NULL
                                                        : "the cosignatures are malformed or out of order";
}

static bool hash_parts(const EVP_MD *sha256, uint8_t *hash, const Span *parts, size_t count) {
    EVP_MD_CTX *state = EVP_MD_CTX_new();
    bool ok = state && EVP_DigestInit_ex(state, sha256, NULL);
    for (size_t i = 0; ok && i < count; i++)
        ok = EVP_DigestUpdate(state, parts[i].bytes, parts[i].size);
    ok = ok && EVP_DigestFinal_ex(state, hash, NULL);
    EVP_MD_CTX_free(state);
    return ok;
}
#define HASH(sha256, hash, ...)                                                                              \
    hash_parts(sha256, hash, (Span[]){__VA_ARGS__}, sizeof((Span[]){__VA_ARGS__}) / sizeof(Span))

// The log's entry has the key's hash in place of the key, and neither serial number nor signature.
static bool hash_entry(const Mtc *mtc, const EVP_MD *sha256, uint8_t *hash) {
    uint8_t key_hash[2 + MTC_HASH_BYTES] = {V_ASN1_OCTET_STRING, MTC_HASH_BYTES};
    Span extensions_with_length = {mtc->entry_extensions.bytes - 2, mtc->entry_extensions.size + 2};
    return HASH(sha256, key_hash + 2, mtc->key) &&
           HASH(sha256, hash, BYTES(0), extensions_with_length, BYTES(0, 1), mtc->version, mtc->issuer,
                mtc->validity, mtc->subject, mtc->key_algorithm, {key_hash, sizeof key_hash}, mtc->after_key);
}

// RFC 9162, 2.1.3.2, counting from the subtree's start.
const char *mtc_subtree_hash(const Mtc *mtc, const EVP_MD *sha256, uint8_t hash[MTC_HASH_BYTES]) {
    if (mtc->index < mtc->start || mtc->index >= mtc->end)
        return "the index is outside the proof's subtree";
    if (mtc->start && mtc->end - mtc->start > (mtc->start & -mtc->start))
        return "the proof's range is not a subtree";
    uint64_t node = mtc->index - mtc->start, last = mtc->end - mtc->start - 1;
    Span hashes = mtc->hashes, sibling, own = {hash, MTC_HASH_BYTES};
    bool hashed = hash_entry(mtc, sha256, hash);
    for (; hashed && last && take(&hashes, MTC_HASH_BYTES, &sibling); node >>= 1, last >>= 1) {
        while (node == last && !(node & 1)) // at the right edge, a node may have no sibling
            node = last >>= 1;
        hashed = HASH(sha256, hash, BYTES(1), node & 1 ? sibling : own, node & 1 ? own : sibling);
    }
    if (!hashed)
        return "SHA-256 failed";
    return last || hashes.size ? "the proof has the wrong number of hashes" : NULL;
}

static uint8_t *put_number(uint8_t *out, uint64_t number) {
    for (int shift = 56; shift >= 0; shift -= 8)
        *out++ = (uint8_t)(number >> shift);
    return out;
}

size_t mtc_cosigned_message(const Mtc *mtc, Span cosigner_id, const uint8_t hash[MTC_HASH_BYTES],
                            uint8_t message[MTC_MAX_MESSAGE_BYTES]) {
    static const char LABEL[] = "subtree/v1\n"; // with its zero
    char cosigner[MTC_ID_TEXT_BYTES], ca[MTC_ID_TEXT_BYTES];
    if (!mtc_id_text(cosigner_id, cosigner) || !mtc_id_text(mtc->ca_id, ca))
        return 0;
    uint8_t *next = mempcpy(message, LABEL, sizeof LABEL);
    *next = (uint8_t)snprintf((char *)next + 1, UINT8_MAX, NAME_PREFIX "%s", cosigner);
    next = put_number(next + 1 + *next, 0); // the time
    *next = (uint8_t)snprintf((char *)next + 1, UINT8_MAX, NAME_PREFIX "%s.0.%" PRIu64, ca, mtc->log);
    next = put_number(put_number(next + 1 + *next, mtc->start), mtc->end);
    return (size_t)((uint8_t *)mempcpy(next, hash, MTC_HASH_BYTES) - message);
}
