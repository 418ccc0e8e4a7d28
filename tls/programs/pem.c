#include "pem.h"

#include <err.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>
#include <sys/stat.h>

#include "declared.h"
#include "process.h"

enum { MAX_FILE_BYTES = 16 * 1024 * 1024 };

// In memory, since OpenSSL reads a key's file more than once, and so that an endless file is refused.
static BIO *read_file(const char *flag, const char *path) {
    FILE *file = fopen(path, "r");
    if (!file)
        err(EXIT_BAD_INPUT, "%s %s", flag, path);
    BIO *text = BIO_new(BIO_s_mem());
    char block[BUFSIZ];
    for (size_t size = sizeof block; size == sizeof block;) {
        size = fread(block, 1, sizeof block, file);
        if (ferror(file))
            err(EXIT_BAD_INPUT, "%s %s", flag, path);
        if (BIO_write(text, block, (int)size) < 0 || BIO_pending(text) > MAX_FILE_BYTES)
            errx(EXIT_BAD_INPUT, "%s %s is over 16 MiB: name a PEM file", flag, path);
    }
    OPENSSL_cleanse(block, sizeof block);
    fclose(file);
    BIO_set_mem_eof_return(text, 0);
    return text;
}

STACK_OF(X509) * pem_read_certificates(const Library *library, const char *flag, const char *path) {
    BIO *text = read_file(flag, path);
    STACK_OF(X509) *certificates = sk_X509_new_null();
    X509 *certificate = X509_new_ex(library->context, NULL);
    while (certificate && PEM_read_bio_X509_AUX(text, &certificate, NULL, NULL)) {
        sk_X509_push(certificates, certificate);
        certificate = X509_new_ex(library->context, NULL);
    }
    X509_free(certificate);
    BIO_free(text);
    if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
        errx(EXIT_BAD_INPUT, "%s %s is damaged after %d whole certificates (%s): export it again", flag, path,
             sk_X509_num(certificates), library_error());
    if (sk_X509_num(certificates) <= 0)
        errx(EXIT_BAD_INPUT, "%s %s holds no certificate: name a PEM file with BEGIN CERTIFICATE", flag,
             path);
    ERR_clear_error();
    return certificates;
}

static int refuse_passphrase(char *passphrase, int size, int writing, void *asked) {
    (void)passphrase, (void)size, (void)writing;
    *(bool *)asked = true;
    return -1;
}

bool pem_has_falcon(const char *flag, const char *path) {
    struct stat file;
    if (!path || stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return false;
    BIO *text = read_file(flag, path);
    ASN1_OBJECT *falcon = OBJ_txt2obj(FALCON_512_OID, 1);
    unsigned char *oid = NULL, *der;
    int oid_size = i2d_ASN1_OBJECT(falcon, &oid);
    bool found = false;
    for (long size; !found && oid &&
                    PEM_bytes_read_bio(&der, &size, NULL, PEM_STRING_X509_TRUSTED, text, refuse_passphrase,
                                       &(bool){false});) {
        found = memmem(der, (size_t)size, oid, (size_t)oid_size);
        OPENSSL_free(der);
    }
    OPENSSL_free(oid);
    ASN1_OBJECT_free(falcon);
    BIO_free(text);
    ERR_clear_error();
    return found;
}

EVP_PKEY *pem_read_key(const Library *library, const char *path) {
    BIO *text = read_file("--key", path);
    bool encrypted = false;
    const unsigned char *der = NULL;
    long size = BIO_get_mem_data(text, &der);
    EVP_PKEY *key = d2i_AutoPrivateKey_ex(NULL, &der, size, library->context, NULL);
    if (!key)
        key = PEM_read_bio_PrivateKey_ex(text, NULL, refuse_passphrase, &encrypted, library->context, NULL);
    BIO_free(text);
    if (!key && encrypted)
        errx(EXIT_BAD_INPUT, "the key in %s is encrypted: decrypt it with `openssl pkey`", path);
    if (!key)
        errx(EXIT_BAD_INPUT, "%s holds no private key in PEM or DER: name the key's file with --key", path);
    ERR_clear_error();
    return key;
}
