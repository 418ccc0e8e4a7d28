# The OpenSSL provider: one module with the curve core and liboqs inside it, and one exported symbol.
file(STRINGS ${PROJECT_SOURCE_DIR}/pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9][^\"]*" LASTBYTE_VERSION "${version_line}")

add_library(lastbyte_provider MODULE
    capabilities.c hmac.c key.c provider.c stock.c
    operations/decoder.c operations/key_agreement.c operations/key_management.c operations/key_schedule.c
    operations/encoder.c operations/key_file.c operations/mac.c operations/signature.c
    schemes/ed25519.c schemes/hybrid.c schemes/liboqs.c schemes/ml_dsa.c schemes/ml_kem.c
    schemes/falcon.c schemes/nist_curves.c schemes/x25519.c)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    target_sources(lastbyte_provider PRIVATE hmac_sha_ni.c)
    set_source_files_properties(hmac_sha_ni.c PROPERTIES COMPILE_OPTIONS "-msha;-mssse3")
    add_library(provider_keccak OBJECT keccak/forecast.c keccak/permutation.c keccak/permutation_eight.c keccak/sponge.c)
    set_target_properties(provider_keccak PROPERTIES C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
    target_include_directories(provider_keccak PUBLIC .)
    target_link_libraries(provider_keccak PUBLIC liboqs)
    target_link_libraries(lastbyte_provider PRIVATE provider_keccak)
    set_source_files_properties(keccak/permutation.c keccak/permutation_eight.c PROPERTIES COMPILE_OPTIONS -mavx512vl)
    if(LASTBYTE_LIBOQS_SOURCE STREQUAL "${LASTBYTE_DEPENDENCIES}/liboqs") # it knows that version's inner functions
        add_subdirectory(lattice)
    endif()
endif()
set_target_properties(lastbyte_provider PROPERTIES
    PREFIX "" OUTPUT_NAME lastbyte C_VISIBILITY_PRESET hidden INSTALL_RPATH $ORIGIN/..)
target_include_directories(lastbyte_provider PRIVATE .)
target_compile_definitions(lastbyte_provider PRIVATE _GNU_SOURCE LASTBYTE_VERSION="${LASTBYTE_VERSION}")
target_link_libraries(lastbyte_provider PRIVATE declared lb25519_static liboqs OpenSSL::Crypto)
target_link_options(lastbyte_provider PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,relro,-z,now)

# What a configuration file names in order to add the provider to its own settings.
add_library(lastbyte_setup MODULE setup/groups.c setup/host.c setup/setup.c)
set_target_properties(lastbyte_setup PROPERTIES PREFIX "" OUTPUT_NAME lastbyte-setup C_VISIBILITY_PRESET hidden)
target_include_directories(lastbyte_setup SYSTEM PRIVATE $<TARGET_PROPERTY:OpenSSL::Crypto,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(lastbyte_setup PRIVATE _GNU_SOURCE)
target_link_libraries(lastbyte_setup PRIVATE ${CMAKE_DL_LIBS})
target_link_options(lastbyte_setup PRIVATE LINKER:-z,relro,-z,now)

install(TARGETS lastbyte_provider lastbyte_setup DESTINATION ${CMAKE_INSTALL_LIBDIR}/ossl-modules)
install(FILES openssl.cnf DESTINATION ${CMAKE_INSTALL_LIBDIR}/ossl-modules RENAME lastbyte.cnf)

add_executable(time_handshakes EXCLUDE_FROM_ALL ../bench/time_handshakes.c)
target_link_libraries(time_handshakes PRIVATE OpenSSL::SSL)

add_subdirectory(../tests/provider tests)
