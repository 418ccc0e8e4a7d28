// libFuzzer's entry for the HTTP parsers. Beyond memory errors, it checks that the way in which a stream
// is cut into pieces changes nothing.
#include <assert.h>

#include "../programs/http.h"

enum { MAX_BODY_BYTES = 1000 };

static void check_request(const char *bytes, size_t size, size_t cut) {
    HttpRequest whole = http_parse_request(bytes, size, MAX_BODY_BYTES);
    HttpRequest part = http_parse_request(bytes, cut, MAX_BODY_BYTES);
    assert(whole.size <= size && whole.size <= HTTP_MAX_REQUEST_BYTES);
    assert(whole.body_bytes >= 0 && whole.body_bytes <= MAX_BODY_BYTES);
    assert(whole.status || size < HTTP_MAX_REQUEST_BYTES);
    assert(!part.status || (part.status == whole.status && part.size == whole.size));
    if (!whole.status)
        return;
    char head[256];
    HttpResponse echo = {0};
    http_feed_response(&echo, head, http_format_response_head(head, &whole));
    assert(echo.status == whole.status && echo.remaining == whole.body_bytes);
}

static void check_response(const char *bytes, size_t size, size_t cut) {
    HttpResponse whole = {0}, pieces = {0};
    http_feed_response(&whole, bytes, size);
    http_feed_response(&pieces, bytes, cut);
    http_feed_response(&pieces, bytes + cut, size - cut);
    assert(whole.state == pieces.state && whole.body_bytes == pieces.body_bytes);
    assert(whole.remaining >= 0 && whole.body_bytes <= (int64_t)size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    size_t cut = size ? data[size / 2] % size : 0;
    check_request((const char *)data, size, cut);
    check_response((const char *)data, size, cut);
    return 0;
}
