#include "http.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    const char *bytes;
    size_t size;
} Text;

static Text after(Text text, size_t count) {
    return (Text){text.bytes + count, text.size - count};
}

// Returns what precedes the separator and leaves what follows. Without one, it takes all.
static Text cut(Text *text, char separator) {
    const char *found = memchr(text->bytes, separator, text->size);
    Text first = {text->bytes, found ? (size_t)(found - text->bytes) : text->size};
    *text = after(*text, first.size + (found != NULL));
    return first;
}

static Text trim(Text text) {
    while (text.size > 0 && isspace((unsigned char)text.bytes[0]))
        text = after(text, 1);
    while (text.size > 0 && isspace((unsigned char)text.bytes[text.size - 1]))
        text.size--;
    return text;
}

static bool equals(Text text, const char *word) {
    return text.size == strlen(word) && memcmp(text.bytes, word, text.size) == 0;
}

static bool equals_in_any_case(Text text, const char *word) {
    return text.size == strlen(word) && strncasecmp(text.bytes, word, text.size) == 0;
}

static bool lists(Text values, const char *word) {
    while (values.size > 0)
        if (equals_in_any_case(trim(cut(&values, ',')), word))
            return true;
    return false;
}

// -1 unless the text is all digits. A number too large to hold gives INT64_MAX.
static int64_t parse_number(Text text, int base) {
    int64_t number = text.size > 0 ? 0 : -1;
    for (size_t i = 0; i < text.size; i++) {
        int letter = tolower((unsigned char)text.bytes[i]);
        int digit = isdigit(letter) ? letter - '0' : isxdigit(letter) ? letter - 'a' + 10 : base;
        if (digit >= base)
            return -1;
        number = number > (INT64_MAX - digit) / base ? INT64_MAX : number * base + digit;
    }
    return number;
}

static bool is_version(Text text) {
    return equals(text, "HTTP/1.1") || equals(text, "HTTP/1.0");
}

int64_t http_bytes_asked(const char *target, size_t size) {
    Text rest = {target, size}, path = cut(&rest, '?');
    return cut(&path, '/').size == 0 && equals(cut(&path, '/'), "bytes") ? parse_number(path, 10) : -1;
}

int http_status_for(int64_t asked, int64_t max_body_bytes) {
    return asked < 0 ? 404 : asked > max_body_bytes ? 413 : 200;
}

// Returns the status that the request line deserves.
static int parse_request_line(HttpRequest *request, Text line, int64_t max_body_bytes) {
    Text method = cut(&line, ' '), target = cut(&line, ' ');
    if (!is_version(line))
        return 400;
    request->keep_alive = equals(line, "HTTP/1.1");
    request->head_only = equals(method, "HEAD");
    if (!request->head_only && !equals(method, "GET"))
        return 405;
    request->body_bytes = http_bytes_asked(target.bytes, target.size);
    return http_status_for(request->body_bytes, max_body_bytes);
}

// No request here has a body, and an unread one would be taken for the next request.
static bool parse_request_field(HttpRequest *request, Text line) {
    if (!memchr(line.bytes, ':', line.size))
        return false;
    Text name = trim(cut(&line, ':')), value = trim(line);
    if (equals_in_any_case(name, "Connection") && lists(value, "close"))
        request->keep_alive = false;
    return !equals_in_any_case(name, "Transfer-Encoding") &&
           (!equals_in_any_case(name, "Content-Length") || parse_number(value, 10) == 0);
}

HttpRequest http_parse_request(const char *bytes, size_t size, int64_t max_body_bytes) {
    HttpRequest request = {0};
    Text rest = {bytes, size < HTTP_MAX_REQUEST_BYTES ? size : HTTP_MAX_REQUEST_BYTES};
    while (memchr(rest.bytes, '\n', rest.size)) {
        Text line = trim(cut(&rest, '\n'));
        request.size = (size_t)(rest.bytes - bytes);
        if (line.size == 0 && request.status == 200)
            return request;
        if (line.size == 0)
            continue;
        if (request.status == 0)
            request.status = parse_request_line(&request, line, max_body_bytes);
        else if (!parse_request_field(&request, line))
            request.status = 400;
        if (request.status != 200)
            return (HttpRequest){.status = request.status, .size = request.size};
    }
    return (HttpRequest){.status = size < HTTP_MAX_REQUEST_BYTES ? 0 : 431};
}

static const char *reason_phrase(int status) {
    switch (status) {
    case 200:
        return "OK";
    case 404:
        return "Not Found (try /bytes/1000)";
    case 405:
        return "Method Not Allowed";
    case 413:
        return "Content Too Large (see --max-bytes)";
    case 431:
        return "Request Header Fields Too Large";
    default:
        return "Bad Request";
    }
}

size_t http_format_response_head(char *head, const HttpRequest *request) {
    return (size_t)sprintf(head, "HTTP/1.1 %d %s\r\nContent-Length: %" PRId64 "\r\n%s%s\r\n", request->status,
                           reason_phrase(request->status), request->body_bytes,
                           request->status == 405 ? "Allow: GET, HEAD\r\n" : "",
                           request->keep_alive ? "" : "Connection: close\r\n");
}

static HttpState parse_status_line(HttpResponse *response, Text line) {
    Text version = cut(&line, ' ');
    int64_t status = parse_number(cut(&line, ' '), 10);
    if (!is_version(version) || status < 100 || status > 599)
        return HTTP_MALFORMED;
    response->status = (int)status;
    response->content_length = -1;
    response->chunked = false;
    return HTTP_FIELDS;
}

static HttpState parse_response_field(HttpResponse *response, Text line) {
    Text name = cut(&line, ':'), value = trim(line);
    if (equals_in_any_case(name, "Transfer-Encoding"))
        response->chunked = lists(value, "chunked");
    if (!equals_in_any_case(name, "Content-Length"))
        return HTTP_FIELDS;
    int64_t length = parse_number(value, 10);
    if (length < 0 || (response->content_length >= 0 && length != response->content_length))
        return HTTP_MALFORMED;
    response->content_length = length;
    return HTTP_FIELDS;
}

// RFC 9112, 6.3.
static HttpState start_body(HttpResponse *response) {
    if (response->status < 200)
        return HTTP_STATUS_LINE;
    if (response->status == 204 || response->status == 304)
        return HTTP_COMPLETE;
    if (response->chunked)
        return HTTP_CHUNK_SIZE;
    if (response->content_length < 0)
        return HTTP_BODY_UNTIL_CLOSE;
    response->remaining = response->content_length;
    return response->remaining > 0 ? HTTP_SIZED_BODY : HTTP_COMPLETE;
}

static HttpState start_chunk(HttpResponse *response, Text line) {
    int64_t size = parse_number(trim(cut(&line, ';')), 16);
    if (size < 0)
        return HTTP_MALFORMED;
    response->remaining = size;
    return size > 0 ? HTTP_CHUNK_DATA : HTTP_TRAILERS;
}

static HttpState parse_response_line(HttpResponse *response, Text line) {
    switch (response->state) {
    case HTTP_STATUS_LINE:
        return parse_status_line(response, line);
    case HTTP_FIELDS:
        return line.size > 0 ? parse_response_field(response, line) : start_body(response);
    case HTTP_CHUNK_SIZE:
        return start_chunk(response, line);
    case HTTP_CHUNK_END:
        return line.size > 0 ? HTTP_MALFORMED : HTTP_CHUNK_SIZE;
    default:
        return line.size > 0 ? HTTP_TRAILERS : HTTP_COMPLETE;
    }
}

static void feed_framing(HttpResponse *response, char byte) {
    if (++response->framing_bytes > HTTP_MAX_HEAD_BYTES) {
        response->state = HTTP_MALFORMED;
    } else if (byte == '\n') {
        response->state = parse_response_line(response, trim((Text){response->line, response->line_size}));
        response->line_size = 0;
    } else if (response->line_size < sizeof response->line) {
        response->line[response->line_size++] = byte;
    }
}

// Returns how many of the bytes belong to the body.
static size_t feed_body(HttpResponse *response, size_t size) {
    if (response->state != HTTP_BODY_UNTIL_CLOSE) {
        if ((int64_t)size >= response->remaining) {
            size = (size_t)response->remaining;
            response->state = response->state == HTTP_SIZED_BODY ? HTTP_COMPLETE : HTTP_CHUNK_END;
        }
        response->remaining -= (int64_t)size;
    }
    response->body_bytes += (int64_t)size;
    response->framing_bytes = 0;
    return size;
}

void http_feed_response(HttpResponse *response, const char *bytes, size_t size) {
    for (size_t at = 0; at < size && response->state != HTTP_MALFORMED;) {
        HttpState state = response->state;
        if (state == HTTP_COMPLETE)
            response->state = HTTP_MALFORMED; // more than the response's length
        else if (state == HTTP_SIZED_BODY || state == HTTP_CHUNK_DATA || state == HTTP_BODY_UNTIL_CLOSE)
            at += feed_body(response, size - at);
        else
            feed_framing(response, bytes[at++]);
    }
}
