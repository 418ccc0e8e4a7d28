#include "fetch.h"

#include <err.h>
#include <errno.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "clock.h"
#include "fetch_tcp.h"
#include "library.h"
#include "quic/visit.h"
#include "report.h"

static void configure(Fetch *fetch) {
    SSL *ssl = fetch->connection.ssl;
    const Url *url = fetch->plan.url;
    SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    bool named = url->host_is_address
                     ? X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), url->host)
                     : SSL_set1_host(ssl, url->host) && SSL_set_tlsext_host_name(ssl, url->host);
    if (!named)
        errx(EXIT_FAILURE, "TLS cannot name the host %s: %s", url->host, library_error());
    if (!fetch->plan.session)
        return;
    // A copy, as OpenSSL spoils a session when its connection fails.
    SSL_SESSION *session = SSL_SESSION_dup(fetch->plan.session);
    if (!session || !SSL_set_session(ssl, session))
        errx(EXIT_FAILURE, "cannot resume the session: %s", library_error());
    fetch->connection.early = fetch->plan.context->arm->early_data && fetch->plan.target &&
                              SSL_SESSION_get_max_early_data(session) > 0;
    SSL_SESSION_free(session);
}

Io fetch_check_response(Fetch *fetch) {
    const HttpResponse *response = &fetch->response;
    int64_t asked = http_bytes_asked(fetch->plan.target, strlen(fetch->plan.target));
    if (response->state == HTTP_MALFORMED)
        return connection_fail(&fetch->connection, STATUS_BAD_HTTP, "the response is not valid HTTP/1.1");
    if (response->status > 299)
        return connection_fail(&fetch->connection, STATUS_HTTP_ERROR, "the response is not a success");
    if (asked >= 0 && response->body_bytes != asked)
        return connection_fail(&fetch->connection, STATUS_WRONG_LENGTH,
                               "the body is not of the size asked for");
    return IO_DONE;
}

void fetch_hold_to_timeout(Fetch *fetch, int64_t patience_ns) {
    if (fetch->last_byte_ns - fetch->start_ns > patience_ns) {
        fetch->last_byte_ns = 0;
        connection_fail_with_errno(&fetch->connection, ETIMEDOUT);
    }
}

void fetch_run(Fetch *fetches, size_t count, FetchPlan plan) {
    for (size_t i = 0; i < count; i++) {
        Fetch *fetch = &fetches[i];
        *fetch = (Fetch){.plan = plan};
        fetch->plan.port += plan.port ? (int)i : 0;
        connection_open(&fetch->connection, plan.context, -1, count == 1, cpu_setting_among(plan.cpu, i));
        configure(fetch);
    }
    int64_t patience_ns = (int64_t)(plan.context->options->timeout_s * NS_PER_S);
    (plan.context->arm->quic ? visit_run : fetch_tcp_run)(fetches, count, patience_ns);
}

static void report_hello(const SentHello *hello) {
    report_count("hello_bytes", (int64_t)hello->bytes);
    report_count("hello_padding_bytes", (int64_t)hello->padding_bytes);
    report_count("hello_ticket_bytes", (int64_t)hello->ticket_bytes);
    report_count("key_shares", hello->key_shares);
}

void fetch_report(const Fetch *fetch) {
    const Connection *connection = &fetch->connection;
    report_begin(connection, fetch->port, fetch->retransmits);
    bool quic = connection->context->arm->quic;
    report_ms("connect_ms", quic ? -1 : fetch->connected_ns - fetch->start_ns);
    report_ms("handshake_ms", connection->handshake_end_ns - fetch->start_ns);
    report_ms("ttfb_ms", fetch->first_byte_ns - fetch->start_ns);
    report_ms("ttlb_ms", connection->status == STATUS_OK ? fetch->last_byte_ns - fetch->start_ns : -1);
    if (connection->handshake_end_ns)
        report_hello(&connection->transcript.first_hello);
    if (fetch->response.status)
        report_count("http_status", fetch->response.status);
    report_count("body_bytes", fetch->response.body_bytes);
    if (quic) {
        report_count("first_flight_bytes", fetch->first_flight_bytes);
        report_count("socket_overflows", fetch->overflows);
    } else {
        report_count("largest_record", (int64_t)connection->transcript.received.largest_record);
    }
    report_count("start_ns", fetch->start_ns);
    if (fetch->plan.leave_idle)
        report_flag("idle", fetch->idle);
    report_end(connection, fetch->response.body_bytes);
}
