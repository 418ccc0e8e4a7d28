#include "mtc_trust.h"

#include <err.h>
#include <string.h>

#include "process.h"

#define CA_EXTENSION "1.3.6.1.5.5.7.1.38"

static bool read_serial(const ASN1_SEQUENCE_ANY *fields, int at, uint64_t *serial) {
    const ASN1_TYPE *field = sk_ASN1_TYPE_value(fields, at);
    return field && field->type == V_ASN1_INTEGER && ASN1_INTEGER_get_uint64(serial, field->value.integer);
}

// The extension holds the CA's signature algorithm, and its least and its greatest serial number.
static void read_ca_extension(Cosigner *cosigner) {
    ASN1_OBJECT *type = OBJ_txt2obj(CA_EXTENSION, 1);
    int at = X509_get_ext_by_OBJ(cosigner->certificate, type, -1);
    ASN1_OBJECT_free(type);
    cosigner->is_ca = at >= 0;
    if (!cosigner->is_ca)
        return;
    const ASN1_OCTET_STRING *value = X509_EXTENSION_get_data(X509_get_ext(cosigner->certificate, at));
    const unsigned char *der = ASN1_STRING_get0_data(value);
    ASN1_SEQUENCE_ANY *fields = d2i_ASN1_SEQUENCE_ANY(NULL, &der, ASN1_STRING_length(value));
    if (!read_serial(fields, 1, &cosigner->least_serial) || !read_serial(fields, 2, &cosigner->most_serial))
        errx(EXIT_BAD_INPUT, "--ca: a Merkle Tree CA's extension is not that of draft -07: give another");
    sk_ASN1_TYPE_pop_free(fields, ASN1_TYPE_free);
}

MtcTrust mtc_trust_take(const Library *library, STACK_OF(X509) * trusted, const char *landmarks_path) {
    MtcTrust trust = {.library = library, .landmarks = landmarks_read(landmarks_path)};
    for (int i = sk_X509_num(trusted) - 1; i >= 0; i--) {
        Cosigner cosigner = {.certificate = sk_X509_value(trusted, i)};
        Span name;
        if (!X509_NAME_get0_der(X509_get_subject_name(cosigner.certificate), &name.bytes, &name.size) ||
            !mtc_id_in_name(name, &cosigner.id))
            continue;
        sk_X509_delete(trusted, i);
        read_ca_extension(&cosigner);
        trust.cosigners = resize(trust.cosigners, (trust.count + 1) * sizeof cosigner);
        trust.cosigners[trust.count++] = cosigner;
    }
    if (landmarks_path && !trust.count)
        errx(EXIT_BAD_INPUT, "--landmarks needs a Merkle Tree CA in --ca: add its certificate");
    trust.sha256 = trust.count ? EVP_MD_fetch(library->context, "SHA2-256", NULL) : NULL;
    return trust;
}

void mtc_trust_release(MtcTrust *trust) {
    for (size_t i = 0; i < trust->count; i++)
        X509_free(trust->cosigners[i].certificate);
    free(trust->cosigners);
    free(trust->landmarks.each);
    EVP_MD_free(trust->sha256);
}

static const Cosigner *find(const MtcTrust *trust, Span id) {
    for (size_t i = 0; i < trust->count; i++)
        if (span_equal(trust->cosigners[i].id, id))
            return &trust->cosigners[i];
    return NULL;
}

static bool is_current(const Cosigner *cosigner, const X509_VERIFY_PARAM *clock) {
    const X509 *certificate = cosigner->certificate;
    return !X509_cmp_timeframe(clock, X509_get0_notBefore(certificate), X509_get0_notAfter(certificate));
}

static bool has_signed(const MtcTrust *trust, const Cosigner *cosigner, Span message, Span signature) {
    EVP_PKEY *key = X509_get0_pubkey(cosigner->certificate);
    const char *digest = key && EVP_PKEY_is_a(key, "EC") && EVP_PKEY_get_bits(key) == 384 ? "SHA2-384" : NULL;
    EVP_MD_CTX *check = EVP_MD_CTX_new();
    bool valid = key && check &&
                 EVP_DigestVerifyInit_ex(check, NULL, digest, trust->library->context, NULL, key, NULL) > 0 &&
                 EVP_DigestVerify(check, signature.bytes, signature.size, message.bytes, message.size) > 0;
    EVP_MD_CTX_free(check);
    return valid;
}

// The CA must have signed, and so must one of the other cosigners if we know any.
static const char *check_cosignatures(const MtcTrust *trust, const Mtc *mtc, const Cosigner *ca,
                                      const uint8_t *hash, const X509_VERIFY_PARAM *clock) {
    bool by_ca = false, needs_another = false;
    for (size_t i = 0; i < trust->count; i++)
        needs_another |= !trust->cosigners[i].is_ca;
    for (Span list = mtc->cosignatures, id, signature; mtc_take_cosignature(&list, &id, &signature);) {
        const Cosigner *cosigner = find(trust, id);
        if (!cosigner || (cosigner->is_ca && cosigner != ca) || !is_current(cosigner, clock))
            continue;
        uint8_t message[MTC_MAX_MESSAGE_BYTES];
        size_t size = mtc_cosigned_message(mtc, id, hash, message);
        if (!size || !has_signed(trust, cosigner, (Span){message, size}, signature))
            return "a cosignature does not cover the subtree that the certificate and its proof lead to";
        by_ca |= cosigner == ca;
        needs_another &= cosigner == ca;
    }
    return by_ca && !needs_another ? NULL : "too few cosignatures are from trusted cosigners";
}

const char *mtc_trust_check(const MtcTrust *trust, const Mtc *mtc, const X509_VERIFY_PARAM *clock) {
    const Cosigner *ca = find(trust, mtc->ca_id);
    if (!ca || !ca->is_ca)
        return "the Merkle Tree CA is unknown";
    if (!is_current(ca, clock))
        return "the Merkle Tree CA's own certificate is not valid at this time";
    if (mtc->serial < ca->least_serial || mtc->serial > ca->most_serial)
        return "the serial number is outside the CA's range";
    uint8_t hash[MTC_HASH_BYTES];
    const char *fault = mtc_subtree_hash(mtc, trust->sha256, hash);
    if (fault)
        return fault;
    const Landmark *landmark = landmarks_find(&trust->landmarks, mtc);
    if (landmark)
        return memcmp(landmark->hash, hash, sizeof hash) != 0
                   ? "the certificate and its proof do not lead to the landmark's hash"
                   : NULL;
    return mtc->cosignatures.size ? check_cosignatures(trust, mtc, ca, hash, clock)
                                  : "the landmark is unknown";
}
