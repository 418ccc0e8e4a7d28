#include "tokens.h"

#include "cipher.h"
#include "clock.h"

#define LIFETIME_NS (TICKET_LIFETIME_S * NGTCP2_SECONDS)

enum { SECRET_BYTES = 32 };

static const uint8_t *secret(void) {
    static uint8_t bytes[SECRET_BYTES];
    static bool drawn;
    if (!drawn)
        cipher_random(bytes, sizeof bytes);
    drawn = true;
    return bytes;
}

size_t tokens_for_next_visit(uint8_t token[NGTCP2_CRYPTO_MAX_REGULAR_TOKENLEN], const Address *client) {
    client = quic_address(client);
    ngtcp2_ssize size = ngtcp2_crypto_generate_regular_token(token, secret(), SECRET_BYTES, &client->any,
                                                             client->size, (ngtcp2_tstamp)now_ns());
    return size > 0 ? (size_t)size : 0;
}

size_t tokens_write_retry(uint8_t *datagram, size_t capacity, const ngtcp2_pkt_hd *header,
                          const Address *client) {
    client = quic_address(client);
    ngtcp2_cid id = {.datalen = ID_BYTES};
    cipher_random(id.data, ID_BYTES);
    uint8_t token[NGTCP2_CRYPTO_MAX_RETRY_TOKENLEN2];
    ngtcp2_ssize size =
        ngtcp2_crypto_generate_retry_token2(token, secret(), SECRET_BYTES, header->version, &client->any,
                                            client->size, &id, &header->dcid, (ngtcp2_tstamp)now_ns());
    if (size > 0)
        size = ngtcp2_crypto_write_retry(datagram, capacity, header->version, &header->scid, &id,
                                         &header->dcid, token, (size_t)size);
    return size > 0 ? (size_t)size : 0;
}

static bool is_from_earlier_visit(const ngtcp2_pkt_hd *header, const Address *client) {
    return ngtcp2_crypto_verify_regular_token(header->token, header->tokenlen, secret(), SECRET_BYTES,
                                              &client->any, client->size, LIFETIME_NS,
                                              (ngtcp2_tstamp)now_ns()) == 0;
}

void tokens_check(Admission *admission, const Address *client) {
    const ngtcp2_pkt_hd *header = &admission->header;
    client = quic_address(client);
    admission->original_id = header->dcid;
    admission->token = NGTCP2_TOKEN_TYPE_UNKNOWN;
    if (header->tokenlen == 0)
        return;
    if (ngtcp2_crypto_verify_retry_token2(&admission->original_id, header->token, header->tokenlen, secret(),
                                          SECRET_BYTES, header->version, &client->any, client->size,
                                          &header->dcid, LIFETIME_NS, (ngtcp2_tstamp)now_ns()) == 0)
        admission->token = NGTCP2_TOKEN_TYPE_RETRY;
    else if (is_from_earlier_visit(header, client) || is_from_earlier_visit(header, quic_address(NULL)))
        admission->token = NGTCP2_TOKEN_TYPE_NEW_TOKEN;
}
