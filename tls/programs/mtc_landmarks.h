// The subtrees that a client is given ahead of time, so that certificates in them need no signature.
#pragma once

#include "mtc_format.h"

typedef struct {
    char ca[MTC_ID_TEXT_BYTES];
    uint64_t log, number, start, end;
    uint8_t hash[MTC_HASH_BYTES];
} Landmark;

typedef struct {
    Landmark *each; // the caller frees
    size_t count;
} Landmarks;

// Ends the program on a fault. A NULL path gives none.
Landmarks landmarks_read(const char *path);
// The one whose subtree the certificate's proof leads to, or NULL.
const Landmark *landmarks_find(const Landmarks *landmarks, const Mtc *mtc);
