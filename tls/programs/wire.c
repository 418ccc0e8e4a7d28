#include "wire.h"

#include <stdlib.h>
#include <string.h>

#include "process.h"

void buffer_reserve(Buffer *buffer, size_t count) {
    if (buffer->start == buffer->end)
        buffer->start = buffer->end = 0;
    if (buffer->capacity - buffer->end >= count)
        return;
    buffer->capacity = 2 * buffer->end + count;
    buffer->bytes = resize(buffer->bytes, buffer->capacity);
}

static int take(BIO *bio, char *bytes, size_t wanted, size_t *count) {
    Wire *wire = BIO_get_data(bio);
    size_t held = wire->in.end - wire->in.start;
    if (held == 0) {
        wire->wanted = wanted;
        BIO_set_retry_read(bio);
        return 0;
    }
    BIO_clear_retry_flags(bio);
    *count = wanted < held ? wanted : held;
    memcpy(bytes, wire->in.bytes + wire->in.start, *count);
    wire->in.start += *count;
    wire->taken += *count;
    return 1;
}

static int append(BIO *bio, const char *bytes, size_t size, size_t *count) {
    Wire *wire = BIO_get_data(bio);
    buffer_reserve(&wire->out, size);
    memcpy(wire->out.bytes + wire->out.end, bytes, size);
    wire->out.end += size;
    *count = size;
    return 1;
}

static long control(BIO *bio, int command, long number, void *pointer) {
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

BIO *wire_bio(Wire *wire) {
    static BIO_METHOD *method;
    if (!method) {
        method = BIO_meth_new(BIO_get_new_index(), "wire");
        if (!method)
            return NULL;
        BIO_meth_set_read_ex(method, take);
        BIO_meth_set_write_ex(method, append);
        BIO_meth_set_ctrl(method, control);
    }
    BIO *bio = BIO_new(method);
    if (bio)
        BIO_set_data(bio, wire);
    return bio;
}

void wire_release(Wire *wire) {
    free(wire->in.bytes);
    free(wire->out.bytes);
}
