# Provides the target quic_libraries: ngtcp2 and nghttp3, from their C files alone.
set(patched ${CMAKE_CURRENT_BINARY_DIR}/quic)

# Writes a copy of one of ngtcp2's files, in which each odd argument is replaced by the next.
function(patch_ngtcp2 from to)
    file(READ ${LASTBYTE_NGTCP2_SOURCE}/${from} text)
    foreach(old RANGE 2 ${ARGC} 2)
        if(old LESS ARGC)
            math(EXPR new "${old} + 1")
            string(FIND "${text}" "${ARGV${old}}" found)
            if(found LESS 0)
                message(FATAL_ERROR "${from} of ngtcp2 lacks the text to change: ${ARGV${old}}")
            endif()
            string(REPLACE "${ARGV${old}}" "${ARGV${new}}" text "${text}")
        endif()
    endforeach()
    file(WRITE ${patched}/${to}.new "${text}")
    file(COPY_FILE ${patched}/${to}.new ${patched}/${to} ONLY_IF_DIFFERENT)
endfunction()

patch_ngtcp2(lib/includes/ngtcp2/ngtcp2.h ngtcp2/ngtcp2.h
    "} ngtcp2_settings;" "  uint64_t initial_datagrams, amplification_factor;\n} ngtcp2_settings;")
patch_ngtcp2(lib/ngtcp2_conn.c ngtcp2_conn.c
    "ngtcp2_cc_compute_initcwnd(cstat->max_tx_udp_payload_size)"
    "conn->local.settings.initial_datagrams * cstat->max_tx_udp_payload_size"
    "uint64_t dcid_tx_left(" "uint64_t dcid_tx_left(uint64_t factor, "
    "return dcid_tx_left(" "return dcid_tx_left(conn->local.settings.amplification_factor, "
    "dcid->bytes_recv * 3" "dcid->bytes_recv * factor"
    # A chain may have 1 MiB, and all of it may overtake a lost packet.
    "NGTCP2_MAX_HANDSHAKE_CRYPTO_OFFSET (64 * 1024)" "NGTCP2_MAX_HANDSHAKE_CRYPTO_OFFSET (17 * 64 * 1024)"
    "> NGTCP2_MAX_REORDERED_CRYPTO_DATA"
    "> NGTCP2_MAX_REORDERED_CRYPTO_DATA * (encryption_level == NGTCP2_ENCRYPTION_LEVEL_HANDSHAKE ? 17 : 1)"
    # Or a ClientHello whose first datagram is lost or late would get a Retry that nobody asked for.
    "return NGTCP2_ERR_RETRY;" "return nread;")

function(write_version_header name source)
    file(STRINGS ${source}/CMakeLists.txt project_line REGEX "^project")
    string(REGEX MATCH "([0-9]+)\\.([0-9]+)\\.([0-9]+)" PACKAGE_VERSION "${project_line}")
    math(EXPR PACKAGE_VERSION_NUM "${CMAKE_MATCH_1} << 16 | ${CMAKE_MATCH_2} << 8 | ${CMAKE_MATCH_3}")
    configure_file(${source}/lib/includes/${name}/version.h.in ${patched}/${name}/version.h @ONLY)
    install(FILES ${source}/COPYING TYPE LIB RENAME ${name}-LICENSE.txt)
endfunction()
write_version_header(ngtcp2 ${LASTBYTE_NGTCP2_SOURCE})
write_version_header(nghttp3 ${LASTBYTE_NGHTTP3_SOURCE})
install(FILES ${LASTBYTE_NGHTTP3_SOURCE}/lib/sfparse/COPYING TYPE LIB RENAME sfparse-LICENSE.txt)

file(GLOB quic_sources ${LASTBYTE_NGTCP2_SOURCE}/lib/*.c ${LASTBYTE_NGHTTP3_SOURCE}/lib/*.c)
list(FILTER quic_sources EXCLUDE REGEX "/ngtcp2_conn\\.c$")
add_library(quic_libraries STATIC ${quic_sources} ${patched}/ngtcp2_conn.c ngtcp2_additions.c
    ${LASTBYTE_NGTCP2_SOURCE}/crypto/shared.c ${LASTBYTE_NGHTTP3_SOURCE}/lib/sfparse/sfparse.c)
target_include_directories(quic_libraries SYSTEM
    PUBLIC ${patched} ${LASTBYTE_NGTCP2_SOURCE}/crypto ${LASTBYTE_NGTCP2_SOURCE}/crypto/includes
           ${LASTBYTE_NGHTTP3_SOURCE}/lib/includes ${CMAKE_CURRENT_SOURCE_DIR}
    PRIVATE ${LASTBYTE_NGTCP2_SOURCE}/lib ${LASTBYTE_NGHTTP3_SOURCE}/lib)
target_compile_definitions(quic_libraries
    PUBLIC NGTCP2_STATICLIB NGHTTP3_STATICLIB
    PRIVATE _GNU_SOURCE BUILDING_NGTCP2 BUILDING_NGHTTP3 HAVE_ARPA_INET_H HAVE_NETINET_IN_H HAVE_UNISTD_H
            HAVE_ENDIAN_H HAVE_BYTESWAP_H HAVE_DECL_BE64TOH=1 HAVE_DECL_BSWAP_64=1 HAVE_EXPLICIT_BZERO)
# Our warnings, linters and sanitizers are for our own code.
set_target_properties(quic_libraries PROPERTIES COMPILE_OPTIONS "-w;-O2;-g0" EXPORT_COMPILE_COMMANDS OFF)
