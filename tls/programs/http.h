// The HTTP/1.1 that the programs need (RFC 9112), as parsers that do no I/O.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { HTTP_MAX_REQUEST_BYTES = 8192, HTTP_MAX_HEAD_BYTES = 65536 };

typedef struct {
    int status;         // to answer with; 0: the request is incomplete
    size_t size;        // of the request
    int64_t body_bytes; // asked for
    bool head_only, keep_alive;
} HttpRequest;

HttpRequest http_parse_request(const char *bytes, size_t size, int64_t max_body_bytes);
// Returns the size. `head` has room for 256 bytes.
size_t http_format_response_head(char *head, const HttpRequest *request);
// The status for a GET of that many bytes, as http_bytes_asked gives them.
int http_status_for(int64_t asked, int64_t max_body_bytes);
// N for the target /bytes/N, with or without a query; else -1.
int64_t http_bytes_asked(const char *target, size_t size);

typedef enum {
    HTTP_STATUS_LINE,
    HTTP_FIELDS,
    HTTP_SIZED_BODY,
    HTTP_BODY_UNTIL_CLOSE,
    HTTP_CHUNK_SIZE,
    HTTP_CHUNK_DATA,
    HTTP_CHUNK_END,
    HTTP_TRAILERS,
    HTTP_COMPLETE,
    HTTP_MALFORMED,
} HttpState;

typedef struct {
    HttpState state;
    int status;
    int64_t content_length; // -1: not given
    bool chunked;
    int64_t body_bytes, remaining; // `remaining` in a sized body or a chunk
    size_t framing_bytes;          // since the last byte of the body
    size_t line_size;
    char line[256]; // its start, which holds all that matters
} HttpResponse;

// Start from a zeroed response, and feed it the stream in any pieces.
void http_feed_response(HttpResponse *response, const char *bytes, size_t size);
