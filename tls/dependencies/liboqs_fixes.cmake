# Faults of liboqs 0.13 in the parts that we ship, which upstream has fixed since. Each fix replaces text in a copy
# of the source. The pinned source must have that text; a newer one may be fixed already.
function(fix_liboqs tree pattern faulty fixed)
    file(GLOB paths ${tree}/src/${pattern})
    set(applied OFF)
    foreach(path IN LISTS paths)
        file(READ ${path} before)
        string(REPLACE "${faulty}" "${fixed}" after "${before}")
        if(NOT after STREQUAL before)
            file(WRITE ${path} "${after}")
            set(applied ON)
        endif()
    endforeach()
    if(NOT applied AND LASTBYTE_LIBOQS_SOURCE STREQUAL "${LASTBYTE_DEPENDENCIES}/liboqs")
        message(FATAL_ERROR "No file src/${pattern} of liboqs has the text to fix: ${faulty}")
    endif()
endfunction()

function(fix_liboqs_faults tree)
    # FIPS 204, Algorithm 8, line 13: z must be below gamma1 - beta (pq-crystals/dilithium#113).
    set(unpack_z "polyz_unpack(&z.vec[i], sig + CTILDEBYTES + i*POLYZ_PACKEDBYTES);")
    fix_liboqs(${tree} sig/ml_dsa/*_avx2/sign.c "${unpack_z}" "${unpack_z}
    if(poly_chknorm(&z.vec[i], GAMMA1 - BETA)) {
      shake256_inc_ctx_release(&state);
      return -1;
    }")

    # Algorithm 40: a hint lowers the high bits where the low bits are zero, as it does where they are negative.
    fix_liboqs(${tree} sig/ml_dsa/*_avx2/rounding.c
        "t = _mm256_blendv_epi32(zero,h,f);" "t = _mm256_andnot_si256(_mm256_cmpgt_epi32(f,zero),h);")

    # A SHA-3 state holds secrets, and was freed without being wiped (liboqs#2171).
    set(free_state "OQS_MEM_aligned_free(state->ctx);")
    fix_liboqs(${tree} common/sha3/xkcp_sha3.c
        "${free_state}" "OQS_MEM_cleanse(state->ctx, KECCAK_CTX_BYTES); ${free_state}")
    fix_liboqs(${tree} common/sha3/xkcp_sha3x4.c
        "${free_state}" "OQS_MEM_cleanse(state->ctx, KECCAK_X4_CTX_BYTES); ${free_state}")

    # XGETBV also writes edx, where the compiler may keep the CPU's features (liboqs#2503).
    fix_liboqs(${tree} common/x86_64_helpers.h [["=a"(eax) : "c"(xcr));]] [["=a"(eax) : "c"(xcr) : "edx");]])

    # A compiler may merge barriers that are not volatile, and so learn about a secret (mlkem-native d10fee2e).
    fix_liboqs(${tree} kem/ml_kem/*/mlkem/verify.h [[__asm__("" : "+r"(b));]] [[__asm__ volatile("" : "+r"(b));]])
endfunction()
