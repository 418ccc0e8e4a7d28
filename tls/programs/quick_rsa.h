// RSA-2048 signatures in less CPU time than OpenSSL takes, for where a model gives the time that counts.
// They are real ones with the same key, which the peer checks. They go without blinding and without
// OpenSSL's own check of each, so this is not for a server that strangers can reach.
#pragma once

#include <openssl/evp.h>

// Takes a private key and gives it back, or its quicker equal if the key and the CPU allow one.
EVP_PKEY *quick_rsa_replace(EVP_PKEY *key);
