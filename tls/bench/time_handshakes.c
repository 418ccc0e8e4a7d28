// Times full TLS 1.3 handshakes in memory. It knows nothing of our provider: OPENSSL_CONF loads that.
//
//     time_handshakes FOLDER GROUP
//
// For each count on standard input, it does that many handshakes and prints the nanoseconds that the
// server and the client spent, from making the connection object to freeing it.
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

typedef struct {
    SSL_CTX *context;
    BIO *inbox;
    long long spent_ns;
} Side;

static void require(bool ok, const char *step) {
    if (ok)
        return;
    fprintf(stderr, "time_handshakes: %s failed\n", step);
    ERR_print_errors_fp(stderr);
    exit(1);
}

static long long lap_ns(void) {
    static long long last_ns;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long long previous_ns = last_ns;
    last_ns = now.tv_sec * 1000000000LL + now.tv_nsec;
    return last_ns - previous_ns;
}

static Side new_side(const SSL_METHOD *method, const char *group) {
    Side side = {SSL_CTX_new(method), BIO_new(BIO_s_mem()), 0};
    require(side.context && side.inbox && SSL_CTX_set_min_proto_version(side.context, TLS1_3_VERSION) &&
                SSL_CTX_set1_groups_list(side.context, group) &&
                SSL_CTX_set_ciphersuites(side.context, "TLS_AES_128_GCM_SHA256") &&
                SSL_CTX_set_num_tickets(side.context, 0),
            "setting up TLS");
    SSL_CTX_set_session_cache_mode(side.context, SSL_SESS_CACHE_OFF);
    // Like rustls, send the chain as it was given.
    SSL_CTX_set_mode(side.context, SSL_MODE_NO_AUTO_CHAIN);
    return side;
}

static SSL *new_connection(const Side *own, const Side *peer) {
    SSL *connection = SSL_new(own->context);
    require(connection && BIO_up_ref(own->inbox) && BIO_up_ref(peer->inbox), "making a connection");
    SSL_set_bio(connection, own->inbox, peer->inbox);
    return connection;
}

static void handshake(Side *server, Side *client) {
    SSL *outgoing = new_connection(client, server);
    require(SSL_set_tlsext_host_name(outgoing, "localhost") && SSL_set1_host(outgoing, "localhost") &&
                SSL_connect(outgoing) < 0 && SSL_want_read(outgoing),
            "the ClientHello");
    client->spent_ns += lap_ns();

    SSL *incoming = new_connection(server, client);
    require(SSL_accept(incoming) < 0 && SSL_want_read(incoming), "the server's flight");
    server->spent_ns += lap_ns();

    require(SSL_connect(outgoing) == 1 && !SSL_session_reused(outgoing), "verifying the server");
    SSL_free(outgoing);
    client->spent_ns += lap_ns();

    require(SSL_accept(incoming) == 1, "the client's Finished");
    SSL_free(incoming);
    server->spent_ns += lap_ns();
}

int main(int argc, char **argv) {
    require(argc == 3 && chdir(argv[1]) == 0, "reading the arguments FOLDER GROUP");
    Side server = new_side(TLS_server_method(), argv[2]), client = new_side(TLS_client_method(), argv[2]);
    require(SSL_CTX_use_certificate_chain_file(server.context, "chain.pem") &&
                SSL_CTX_use_PrivateKey_file(server.context, "key.pem", SSL_FILETYPE_PEM) &&
                SSL_CTX_load_verify_file(client.context, "root.pem"),
            "loading the certificates");
    SSL_CTX_set_verify(client.context, SSL_VERIFY_PEER, NULL);

    char line[32];
    while (fgets(line, sizeof line, stdin)) {
        server.spent_ns = client.spent_ns = 0;
        lap_ns();
        for (long count = strtol(line, NULL, 10); count > 0; count--)
            handshake(&server, &client);
        printf("%lld %lld\n", server.spent_ns, client.spent_ns);
        fflush(stdout);
    }
    return 0;
}
