add_library(programs_shared STATIC
    address.c clock.c connection.c context.c cpu.c deadline.c groups.c hello.c http.c known_chain.c library.c
    options.c pem.c process.c quick_rsa.c report.c schedule.c steady_sizes.c transcript.c twin_power.c wire.c)
target_sources(programs_shared PRIVATE mtc.c mtc_format.c mtc_landmarks.c mtc_trust.c)
target_compile_definitions(programs_shared PUBLIC _GNU_SOURCE)
# For their versions.
target_include_directories(programs_shared SYSTEM PRIVATE $<TARGET_PROPERTY:quic_libraries,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(programs_shared PUBLIC declared OpenSSL::SSL)

add_library(programs_quic STATIC quic/cipher.c quic/datagrams.c quic/guest.c quic/handshake.c quic/host.c
    quic/quic.c quic/streams.c quic/tokens.c quic/visit.c)
target_include_directories(programs_quic PUBLIC .)
target_compile_options(programs_quic PRIVATE -Wno-unused-parameter) # of the libraries' many callbacks
# ngtcp2's key schedule calls back into the glue.
target_link_libraries(programs_quic PUBLIC programs_shared PRIVATE quic_libraries)
target_link_libraries(quic_libraries INTERFACE programs_quic)

add_executable(lastbyte-server server.c serve.c)
add_executable(lastbyte-client client.c fetch.c fetch_tcp.c url.c)
foreach(program lastbyte-server lastbyte-client)
    target_link_libraries(${program} PRIVATE programs_quic)
    install(TARGETS ${program})
endforeach()
