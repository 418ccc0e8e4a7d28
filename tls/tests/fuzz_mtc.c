// libFuzzer's entry for all that reads a Merkle Tree Certificate before anything has vouched for it.
#include <stdlib.h>

#include "../programs/mtc_format.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    Mtc mtc;
    uint8_t hash[MTC_HASH_BYTES] = {0}, message[MTC_MAX_MESSAGE_BYTES];
    if (mtc_parse((Span){bytes, size}, &mtc))
        return 0;
    mtc_subtree_hash(&mtc, EVP_sha256(), hash);
    Span list = mtc.cosignatures, id, signature;
    while (mtc_take_cosignature(&list, &id, &signature))
        mtc_cosigned_message(&mtc, id, hash, message);
    if (list.size)
        abort();
    return 0;
}
