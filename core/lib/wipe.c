/* Removes what a computation on secrets left behind. Compiled once for each back end. */
#include "backend.h"

/* More than the deepest chain of calls under a public function takes. */
#ifdef __OPTIMIZE__
enum { STACK_BYTES = 4096 };
#else
enum { STACK_BYTES = 32768 };
#endif

LB_INLINE void wipe_registers(void) {
#if defined(__x86_64__)
#if defined(__AVX512VL__)
    __asm__ volatile(
        ".irp n,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n vpxord %xmm\\n, %xmm\\n, %xmm\\n\n.endr\n"
        ".irp n,0,1,2,3,4,5,6,7\n kxorw %k\\n, %k\\n, %k\\n\n.endr");
#endif
#if defined(__AVX__)
    __asm__ volatile("vzeroupper\n"
                     ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n vpxor %xmm\\n, %xmm\\n, %xmm\\n\n.endr");
#else
    __asm__ volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n pxor %xmm\\n, %xmm\\n\n.endr");
#endif
    __asm__ volatile(".irp r,eax,ecx,edx,esi,edi,r8d,r9d,r10d,r11d\n xor %%\\r, %%\\r\n.endr" ::
                         : "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "cc");
#elif defined(__aarch64__)
    __asm__ volatile(".irp n,0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n movi "
                     "v\\n\\().2d, #0\n.endr\n"
                     ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17\n mov x\\n, xzr\n.endr" ::
                         : "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12",
                           "x13", "x14", "x15", "x16", "x17");
#endif
}

LB_NOINLINE void LB_OWN(wipe)(void) {
    uint8_t stack[STACK_BYTES];
    /* With the size hidden, the compiler calls libc, whose wide stores beat the `rep stos` that it would
     * inline. */
    memset(stack, 0, opaque(sizeof stack));
    __asm__ volatile("" : : "r"(stack) : "memory");
    wipe_registers();
}
