add_library(programs_shared STATIC
    address.c clock.c connection.c context.c cpu.c deadline.c groups.c hello.c http.c known_chain.c library.c
    options.c pem.c process.c quick_rsa.c report.c schedule.c steady_sizes.c transcript.c twin_power.c wire.c)
target_sources(programs_shared PRIVATE mtc.c mtc_format.c mtc_landmarks.c mtc_trust.c)
target_compile_definitions(programs_shared PUBLIC _GNU_SOURCE)
target_link_libraries(programs_shared PUBLIC declared OpenSSL::SSL)

add_executable(lastbyte-server server.c serve.c)
add_executable(lastbyte-client client.c fetch.c url.c)
foreach(program lastbyte-server lastbyte-client)
    target_link_libraries(${program} PRIVATE programs_shared)
    install(TARGETS ${program})
endforeach()
