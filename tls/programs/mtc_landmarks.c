#include "mtc_landmarks.h"

#include <err.h>
#include <stdio.h>
#include <string.h>

#include "process.h"

#define SPACE " \t\r\n"

// Takes the rest of the line whose first word was `ca`.
static bool read_words(const char *ca, Landmark *landmark) {
    if (strlen(ca) >= sizeof landmark->ca || ca[strspn(ca, "0123456789.")])
        return false;
    memcpy(landmark->ca, ca, strlen(ca) + 1);
    uint64_t *numbers[] = {&landmark->log, &landmark->number, &landmark->start, &landmark->end};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        const char *word = strtok(NULL, SPACE);
        if (!word || strlen(word) > 19 || word[strspn(word, "0123456789")])
            return false;
        *numbers[i] = strtoull(word, NULL, 10);
    }
    const char *hex = strtok(NULL, SPACE);
    size_t size = 0;
    return hex && OPENSSL_hexstr2buf_ex(landmark->hash, MTC_HASH_BYTES, &size, hex, '\0') &&
           size == MTC_HASH_BYTES && !strtok(NULL, SPACE);
}

Landmarks landmarks_read(const char *path) {
    Landmarks landmarks = {0};
    if (!path)
        return landmarks;
    FILE *file = fopen(path, "r");
    if (!file)
        err(EXIT_BAD_INPUT, "--landmarks %s", path);
    char line[512];
    for (int number = 1; fgets(line, sizeof line, file); number++) {
        const char *ca = strtok(line, SPACE);
        if (!ca)
            continue;
        landmarks.each = resize(landmarks.each, ++landmarks.count * sizeof(Landmark));
        if (!read_words(ca, &landmarks.each[landmarks.count - 1]))
            errx(EXIT_BAD_INPUT,
                 "--landmarks %s, line %d: write the CA's ID, the log's and the landmark's numbers, and the "
                 "subtree's start, end and hash in hex",
                 path, number);
    }
    if (ferror(file))
        err(EXIT_BAD_INPUT, "--landmarks %s", path);
    fclose(file);
    return landmarks;
}

const Landmark *landmarks_find(const Landmarks *landmarks, const Mtc *mtc) {
    char ca[MTC_ID_TEXT_BYTES];
    if (!mtc_id_text(mtc->ca_id, ca))
        return NULL;
    for (size_t i = 0; i < landmarks->count; i++) {
        const Landmark *each = &landmarks->each[i];
        if (each->log == mtc->log && each->start == mtc->start && each->end == mtc->end &&
            !strcmp(each->ca, ca))
            return each;
    }
    return NULL;
}
