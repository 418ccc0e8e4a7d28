// What one loaded instance of the provider holds. It never changes after loading, so threads share it.
#ifndef LASTBYTE_PROVIDER_H
#define LASTBYTE_PROVIDER_H

#include <openssl/core_dispatch.h>
#include <openssl/ec.h>
#include <stdbool.h>

typedef struct {
    // Mirrors the application's providers. It gives us OpenSSL's generator and its stock algorithms.
    OSSL_LIB_CTX *library;
    OSSL_FUNC_BIO_read_ex_fn *read_input;
    EC_GROUP *p256, *p384;
    bool host_has_ml_dsa;
    bool with_falcon; // only when asked for, as it would lengthen every ClientHello
    int trace_file;   // -1 unless LASTBYTE_PROVIDER_TRACE is set
    char build_info[96];
} Provider;

// Notes in the trace that our own code is about to do this operation.
void trace(const Provider *provider, const char *algorithm, const char *operation);

int get_capabilities(void *provider, const char *capability, OSSL_CALLBACK *callback, void *argument);

// One entry of an OSSL_DISPATCH table.
#define FUNCTION(id, function) {OSSL_FUNC_##id, (void (*)(void))(function)}

#endif
