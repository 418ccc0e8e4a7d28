#include "key_file.h"

#include <openssl/asn1.h>
#include <string.h>

size_t write_public_header(uint8_t header[MAX_HEADER_BYTES], const Scheme *scheme) {
    int bit_string_bytes = 1 + (int)scheme->public_bytes;
    int content_bytes =
        (int)scheme->algorithm_id.length + ASN1_object_size(0, bit_string_bytes, V_ASN1_BIT_STRING);
    uint8_t *next = header;
    ASN1_put_object(&next, 1, content_bytes, V_ASN1_SEQUENCE, V_ASN1_UNIVERSAL);
    next = mempcpy(next, scheme->algorithm_id.data, scheme->algorithm_id.length);
    ASN1_put_object(&next, 0, bit_string_bytes, V_ASN1_BIT_STRING, V_ASN1_UNIVERSAL);
    *next++ = 0; // unused bits
    return next - header;
}

// The key is an OCTET STRING inside the PrivateKeyInfo's own.
size_t write_private_header(uint8_t header[MAX_HEADER_BYTES], const Scheme *scheme) {
    static const uint8_t version[] = {V_ASN1_INTEGER, 1, 0};
    int inner_bytes = ASN1_object_size(0, (int)scheme->private_bytes, V_ASN1_OCTET_STRING);
    int content_bytes = (int)(sizeof version + scheme->algorithm_id.length) +
                        ASN1_object_size(0, inner_bytes, V_ASN1_OCTET_STRING);
    uint8_t *next = header;
    ASN1_put_object(&next, 1, content_bytes, V_ASN1_SEQUENCE, V_ASN1_UNIVERSAL);
    next = mempcpy(next, version, sizeof version);
    next = mempcpy(next, scheme->algorithm_id.data, scheme->algorithm_id.length);
    ASN1_put_object(&next, 0, inner_bytes, V_ASN1_OCTET_STRING, V_ASN1_UNIVERSAL);
    ASN1_put_object(&next, 0, (int)scheme->private_bytes, V_ASN1_OCTET_STRING, V_ASN1_UNIVERSAL);
    return next - header;
}

int selects_public_key(void *provider, int selection) {
    return !selects_private_key(provider, selection) && (selection & OSSL_KEYMGMT_SELECT_PUBLIC_KEY);
}

int selects_private_key(void *provider, int selection) {
    (void)provider;
    return (selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) != 0;
}
