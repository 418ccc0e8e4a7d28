#include "context.h"

#include <err.h>
#include <fcntl.h>

#include "groups.h"
#include "http.h"
#include "mtc.h"
#include "pem.h"
#include "process.h"
#include "quick_rsa.h"
#include "steady_sizes.h"

enum { MAX_CERTIFICATE_MESSAGE_BYTES = 2 * MOST_CHAIN_SIZE };

static int key_log = -1;

static void log_secret(const SSL *ssl, const char *line) {
    (void)ssl;
    if (dprintf(key_log, "%s\n", line) < 0)
        err(EXIT_FAILURE, "cannot write the key log");
}

static void set_key_log(SSL_CTX *tls, const char *path) {
    if (key_log < 0)
        key_log = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (key_log < 0)
        err(EXIT_BAD_INPUT, "--key-log %s", path);
    SSL_CTX_set_keylog_callback(tls, log_secret);
}

typedef struct {
    const Group *groups[GROUP_COUNT];
    int count, share_count; // a client sends shares for the first groups
} Offer;

static void add_group(Offer *offer, const Group *group) {
    for (int i = 0; i < offer->count; i++)
        if (offer->groups[i] == group)
            return;
    offer->groups[offer->count++] = group;
}

// A browser sends X25519 beside a post-quantum share. Here it must not avert a retry that was asked for.
static Offer choose_groups(const ArmOptions *arm, bool as_browser) {
    const Group *only = arm->group ? group_parse("--group", arm->group) : NULL;
    const Group *first = arm->first_key_share ? group_parse("--first-key-share", arm->first_key_share) : only;
    const Group *x25519 = group_find("X25519");
    Offer offer = {.groups = {first ? first : GROUPS}, .count = 1};
    if (as_browser && !offer.groups[0]->classical && only != x25519)
        add_group(&offer, x25519);
    offer.share_count = offer.count;
    for (const Group *group = GROUPS; group < GROUPS + GROUP_COUNT; group++)
        if (!only || group == only)
            add_group(&offer, group);
    return offer;
}

static void set_groups(SSL_CTX *tls, const Library *library, const Offer *offer) {
    char list[32 * GROUP_COUNT], *end = list;
    for (int i = 0; i < offer->count; i++) {
        const Group *group = offer->groups[i];
        end += sprintf(end, "%s%s%s", i ? ":" : "", i < offer->share_count ? "*" : "", group->openssl_name);
        if (library->ours && group->in_our_provider)
            library_require_ours(library, group->openssl_name);
    }
    if (!SSL_CTX_set1_groups_list(tls, list))
        errx(EXIT_FAILURE, "OpenSSL refuses the groups %s: %s", list, library_error());
}

static void set_identity(SSL_CTX *tls, const Library *library, Role role, const ArmOptions *arm) {
    const char *key_path = arm->key ? arm->key : arm->cert;
    STACK_OF(X509) *chain = pem_read_certificates(library, "--cert", arm->cert);
    X509 *leaf = sk_X509_shift(chain);
    if (role == SERVER)
        mtc_serve(tls, library, arm, leaf);
    EVP_PKEY *key = pem_read_key(library, key_path);
    if (!X509_check_private_key(leaf, key))
        errx(EXIT_BAD_INPUT, "the key in %s is not that of the first certificate in %s: put its own first",
             key_path, arm->cert);
    if (arm->shortcuts)
        key = quick_rsa_replace(key);
    if (!SSL_CTX_use_cert_and_key(tls, leaf, key, chain, 1))
        errx(EXIT_BAD_INPUT, "TLS 1.3 cannot use %s (%s): make a chain with `lastbyte certs`", arm->cert,
             library_error());
    EVP_PKEY_free(key);
    X509_free(leaf);
    sk_X509_pop_free(chain, X509_free);
}

static void set_trust(SSL_CTX *tls, const Library *library, const Options *options, const ArmOptions *arm) {
    const char *path = arm->ca;
    const char *flag = options->role == CLIENT ? "--ca" : "--client-ca";
    STACK_OF(X509) *trusted = pem_read_certificates(library, flag, path);
    if (options->role == CLIENT)
        mtc_ask(tls, library, arm, trusted);
    for (int i = 0; i < sk_X509_num(trusted); i++)
        if (!X509_STORE_add_cert(SSL_CTX_get_cert_store(tls), sk_X509_value(trusted, i)))
            errx(EXIT_FAILURE, "%s %s: %s", flag, path, library_error());
    sk_X509_pop_free(trusted, X509_free);
    X509_VERIFY_PARAM *checks = SSL_CTX_get0_param(tls);
    // Every certificate in the file is an anchor, whether it is a root or not.
    X509_VERIFY_PARAM_set_flags(checks, X509_V_FLAG_PARTIAL_CHAIN);
    if (options->verify_time)
        X509_VERIFY_PARAM_set_time(checks, options->verify_time);
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    SSL_CTX_set_max_cert_list(tls, MAX_CERTIFICATE_MESSAGE_BYTES);
}

static void set_resumption(SSL_CTX *tls, const ArmOptions *arm) {
    static const unsigned char APPLICATION[] = "lastbyte";
    SSL_CTX_set_session_id_context(tls, APPLICATION, sizeof APPLICATION - 1);
    SSL_CTX_set_num_tickets(tls, (size_t)arm->tickets);
    SSL_CTX_set_timeout(tls, TICKET_LIFETIME_S);
    if (arm->early_data) {
        // Tickets stay stateless and can be used again. A replayed request changes nothing here.
        SSL_CTX_set_options(tls, SSL_OP_NO_ANTI_REPLAY);
        SSL_CTX_set_max_early_data(tls, HTTP_MAX_REQUEST_BYTES);
    }
}

Context context_create(const Options *options, const ArmOptions *arm) {
    library_start();
    bool with_falcon = arm->falcon || pem_has_falcon("--cert", arm->cert) ||
                       pem_has_falcon(options->role == CLIENT ? "--ca" : "--client-ca", arm->ca);
    const Library *library = library_open(arm->provider, with_falcon);
    const SSL_METHOD *method = options->role == SERVER ? TLS_server_method() : TLS_client_method();
    SSL_CTX *tls = SSL_CTX_new_ex(library->context, NULL, method);
    if (!tls || !SSL_CTX_set_min_proto_version(tls, TLS1_3_VERSION) ||
        !SSL_CTX_set_ciphersuites(tls, "TLS_AES_128_GCM_SHA256"))
        errx(EXIT_FAILURE, "cannot set up TLS 1.3: %s", library_error());
    // Compression would shrink a chain, and OpenSSL would complete one from the trusted certificates.
    SSL_CTX_set_options(tls, SSL_OP_NO_TX_CERTIFICATE_COMPRESSION | SSL_OP_NO_RX_CERTIFICATE_COMPRESSION |
                                 SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_mode(tls, SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF);
    Hello hello = hello_parse(arm->client_hello);
    Offer offer = choose_groups(arm, hello.kind == HELLO_BROWSER);
    set_groups(tls, library, &offer);
    if (options->role == SERVER)
        set_resumption(tls, arm);
    if (arm->cert)
        set_identity(tls, library, options->role, arm);
    if (arm->ca)
        set_trust(tls, library, options, arm);
    if (options->schedule)
        steady_sizes_attach(tls);
    if (options->key_log)
        set_key_log(tls, options->key_log);
    hello_set_up(&hello, tls, offer.groups, offer.share_count);
    KnownChain *known_chain = arm->shortcuts && !mtc_is_asked(tls) ? known_chain_attach(tls) : NULL;
    return (Context){options, arm,         tls,
                     hello,   known_chain, arm->cpu_model ? cpu_model_read(arm->cpu_model) : NULL};
}

void context_destroy(Context *context) {
    SSL_CTX_free(context->tls);
    known_chain_free(context->known_chain);
    free(context->cpu_model);
}
