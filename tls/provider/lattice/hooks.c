// liboqs has callbacks for hashing only. The linker's --wrap sends its calls of these functions here, and
// CMakeLists.txt lists them for it. The names and contracts are those of the pinned liboqs.
#include "lattice.h"

static bool installed;

void lattice_install(void) {
    installed = lattice_can_run();
    if (installed)
        ntt_prepare();
}

#define HOOK(Result, name, parameters, arguments, ours)                                                      \
    Result name##_original parameters __asm__("__real_" #name);                                              \
    Result name##_hook parameters __asm__("__wrap_" #name);                                                  \
    Result name##_hook parameters {                                                                          \
        return installed ? (ours) : name##_original arguments;                                               \
    }

#define ML_KEM_HOOKS(prefix)                                                                                 \
    HOOK(unsigned, prefix##rej_uniform_avx2, (int16_t *out, const uint8_t *in), (out, in),                   \
         sample_ml_kem(out, in))

// liboqs's transform leaves its result in an order of its own, into which `nttunpack` brings the matrix. Ours
// keeps the standard's order, so the three stand or fall together.
#define ML_DSA_HOOKS(prefix, eta, eta_bits)                                                                  \
    HOOK(void, prefix##ntt_avx, (int32_t *a, const void *table), (a, table), ntt_forward(a))                 \
    HOOK(void, prefix##invntt_avx, (int32_t *a, const void *table), (a, table), ntt_inverse(a))              \
    HOOK(void, prefix##nttunpack_avx, (int32_t *a), (a), (void)0)                                            \
    HOOK(unsigned, prefix##rej_uniform_avx, (int32_t *out, const uint8_t *in), (out, in),                    \
         sample_ml_dsa(out, in))                                                                             \
    UNPACK_HOOK(prefix##polyt1_unpack, unpack_simple(out, in, 10))                                           \
    UNPACK_HOOK(prefix##polyt0_unpack, unpack_below(out, in, 13, 1 << 12))                                   \
    UNPACK_HOOK(prefix##polyeta_unpack, unpack_below(out, in, eta_bits, eta))
#define UNPACK_HOOK(name, ours) HOOK(void, name, (int32_t *out, const uint8_t *in), (out, in), ours)

ML_KEM_HOOKS(PQCP_MLKEM_NATIVE_MLKEM512_X86_64_)
ML_KEM_HOOKS(PQCP_MLKEM_NATIVE_MLKEM768_X86_64_)
ML_KEM_HOOKS(PQCP_MLKEM_NATIVE_MLKEM1024_X86_64_)
ML_DSA_HOOKS(pqcrystals_ml_dsa_44_avx2_, 2, 3)
ML_DSA_HOOKS(pqcrystals_ml_dsa_65_avx2_, 4, 4)
ML_DSA_HOOKS(pqcrystals_ml_dsa_87_avx2_, 2, 3)
