#include "tail.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "system.h"

void tail_open(tail *self) {
    int ends[2];
    must(pipe2(ends, O_CLOEXEC), "make a pipe");
    *self = (tail){.source = ends[0], .sink = ends[1]};
}

void tail_take(tail *self) {
    static char joined[sizeof self->bytes + (1 << 16)];
    memcpy(joined, self->bytes, self->size);
    size_t size = self->size + (size_t)must(read(self->source, joined + self->size, 1 << 16), "read a pipe");
    self->size = size < sizeof self->bytes ? size : sizeof self->bytes;
    memcpy(self->bytes, joined + size - self->size, self->size);
}

void tail_forget(tail *self) {
    self->size = 0;
}

void tail_write(const tail *self, FILE *output) {
    fwrite(&(uint64_t){self->size}, sizeof(uint64_t), 1, output);
    fwrite(self->bytes, 1, self->size, output);
}
