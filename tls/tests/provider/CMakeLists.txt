# The provider's C tests, which `make test` runs under ASan and UBSan.
if(NOT LASTBYTE_SANITIZE)
    set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

add_library(provider_harness OBJECT harness.c)
target_link_libraries(provider_harness PUBLIC OpenSSL::Crypto)

foreach(topic keys signatures key_schedule mac concurrency)
    add_executable(check_${topic} check_${topic}.c)
    target_link_libraries(check_${topic} PRIVATE provider_harness)
    add_test(NAME provider_${topic} COMMAND check_${topic} $<TARGET_FILE:lastbyte_provider>)
endforeach()

foreach(part keccak lattice)
    if(TARGET provider_${part})
        add_executable(check_${part} check_${part}.c)
        target_link_libraries(check_${part} PRIVATE provider_harness provider_${part})
        add_test(NAME provider_${part} COMMAND check_${part})
        set_tests_properties(provider_${part} PROPERTIES SKIP_RETURN_CODE 77)
    endif()
endforeach()
if(TARGET check_keccak)
    target_link_options(check_keccak PRIVATE LINKER:--wrap=keccak_permute_four)
endif()

# test_provider_builds.py builds these two: the first without sanitizers, the second with clang.
add_executable(check_wiping EXCLUDE_FROM_ALL check_wiping.c)
target_compile_definitions(check_wiping PRIVATE _GNU_SOURCE)
target_link_libraries(check_wiping PRIVATE provider_harness)

add_executable(fuzz_key_shares EXCLUDE_FROM_ALL fuzz_key_shares.c)
target_compile_definitions(fuzz_key_shares PRIVATE FUZZED_PROVIDER="$<TARGET_FILE:lastbyte_provider>")
target_link_libraries(fuzz_key_shares PRIVATE provider_harness)
target_link_options(fuzz_key_shares PRIVATE -fsanitize=fuzzer)
add_dependencies(fuzz_key_shares lastbyte_provider)
