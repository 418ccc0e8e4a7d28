#include "transcript.h"

#include "hello.h"

enum { MESSAGE_HEADER_BYTES = 4 };

static size_t big_endian(const unsigned char *bytes, size_t count) {
    size_t value = 0;
    while (count--)
        value = 256 * value + *bytes++;
    return value;
}

// RFC 8446, 4.4.2. The message has not been checked yet.
static size_t chain_bytes(const unsigned char *message, size_t size) {
    size_t total = 0, at = MESSAGE_HEADER_BYTES;
    if (at < size)
        at += 1 + message[at] + 3; // the request's context and the list's length
    while (at + 3 <= size) {
        size_t certificate = big_endian(message + at, 3);
        at += 3 + certificate;
        if (at + 2 > size)
            break;
        at += 2 + big_endian(message + at, 2); // extensions
        total += certificate;
    }
    return total;
}

static int count_shares(const unsigned char *contents, size_t size) {
    int count = 0;
    for (size_t at = 2; at < size; at += 4 + big_endian(contents + at + 2, 2))
        count++;
    return count;
}

// RFC 8446, 4.1.2. The message is our own, so it is well formed.
static SentHello describe_hello(const unsigned char *message, size_t size) {
    SentHello hello = {.bytes = SSL3_RT_HEADER_LENGTH + size};
    size_t at = MESSAGE_HEADER_BYTES + 2 + SSL3_RANDOM_SIZE;
    at += 1 + message[at];                 // the session's id
    at += 2 + big_endian(message + at, 2); // cipher suites
    at += 1 + message[at] + 2;             // compression methods, and the extensions' length
    while (at < size) {
        size_t type = big_endian(message + at, 2), length = big_endian(message + at + 2, 2);
        at += EXTENSION_HEADER_BYTES;
        if (type == HELLO_FILLER_TYPE)
            hello.padding_bytes = length;
        else if (type == TLSEXT_TYPE_psk || type == TLSEXT_TYPE_early_data)
            hello.ticket_bytes += EXTENSION_HEADER_BYTES + length;
        else if (type == TLSEXT_TYPE_key_share)
            hello.key_shares = count_shares(message + at, length);
        at += length;
    }
    return hello;
}

static Step step_for(Transcript *transcript, int message_type) {
    switch (message_type) {
    case SSL3_MT_CLIENT_HELLO:
    case SSL3_MT_SERVER_HELLO:
        return transcript->hellos_received++ ? STEP_SECOND_HELLO : STEP_HELLO;
    case SSL3_MT_ENCRYPTED_EXTENSIONS:
        return STEP_EXTENSIONS;
    case SSL3_MT_CERTIFICATE_REQUEST:
        return STEP_CERTIFICATE_REQUEST;
    case SSL3_MT_CERTIFICATE:
        return STEP_CERTIFICATE;
    case SSL3_MT_CERTIFICATE_VERIFY:
        return STEP_CERTIFICATE_VERIFY;
    case SSL3_MT_END_OF_EARLY_DATA:
        return STEP_END_OF_EARLY_DATA;
    case SSL3_MT_FINISHED:
        return STEP_FINISHED;
    case SSL3_MT_NEWSESSION_TICKET:
        return STEP_TICKETS;
    default:
        return STEP_RECORDS;
    }
}

// Every record counts as the handshake's until its inner type says otherwise.
static void note_inner_type(Direction *direction, int type) {
    size_t size = direction->last_record_bytes;
    if (type == SSL3_RT_HANDSHAKE)
        return;
    direction->handshake_bytes -= size;
    direction->last_record_bytes = 0;
    if (type == SSL3_RT_APPLICATION_DATA && size > direction->largest_record + RECORD_OVERHEAD_BYTES)
        direction->largest_record = size - RECORD_OVERHEAD_BYTES;
}

// OpenSSL calls this for a received message before it acts on it.
static void observe(int sent, int version, int type, const void *data, size_t size, SSL *ssl, void *owner) {
    (void)version, (void)ssl;
    Transcript *transcript = owner;
    Direction *direction = sent ? &transcript->sent : &transcript->received;
    const unsigned char *bytes = data;
    if (type == SSL3_RT_HEADER && size == SSL3_RT_HEADER_LENGTH) {
        direction->last_record_bytes = size + big_endian(bytes + 3, 2);
        direction->handshake_bytes += direction->last_record_bytes;
    } else if (type == SSL3_RT_INNER_CONTENT_TYPE && size == 1) {
        note_inner_type(direction, bytes[0]);
    } else if (type == SSL3_RT_ALERT && size == 2 && bytes[1] != SSL_AD_CLOSE_NOTIFY) {
        direction->alert = bytes[1];
    } else if (type == SSL3_RT_HANDSHAKE && size > 0) {
        if (sent && bytes[0] == SSL3_MT_CLIENT_HELLO && !transcript->client_hellos)
            transcript->first_hello = describe_hello(bytes, size);
        transcript->client_hellos += bytes[0] == SSL3_MT_CLIENT_HELLO;
        transcript->tickets += bytes[0] == SSL3_MT_NEWSESSION_TICKET;
        if (bytes[0] == SSL3_MT_CERTIFICATE)
            direction->chain_bytes = chain_bytes(bytes, size);
        if (!sent)
            cpu_enter(transcript->cpu, step_for(transcript, bytes[0]));
    }
}

void transcript_attach(Transcript *transcript, SSL *ssl, Cpu *cpu) {
    *transcript = (Transcript){.cpu = cpu};
    SSL_set_msg_callback(ssl, observe);
    SSL_set_msg_callback_arg(ssl, transcript);
}
